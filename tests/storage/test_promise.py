"""What a release stored opens, whole, in this one."""

import gzip
import json
import re
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import gettempdir
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from filelock import FileLock

from app.core.db.tables.base import Base
from tests.databases import postgres_database
from tests.everything import answering
from tests.jev_server import JevServer
from tests.live import Live
from tests.signing_in import PASSWORD
from tests.storage.snapshot import FOLDER, MARK, head, lists_jobs, read, row_counts
from tests.team import plausible

# Reading, or the clock, moves these on.
TOUCHED = {"last_used_at", "last_fetch", "fetches", "fetched_at", "generatedAt", "complete"}
TOUCHED |= {"labels_to_prove", "overdue_audit_ids", "what", "next_step", "last_week"}
# Health's sentence and its evidence change as the rows age.
HEALTH_SENTENCE = re.compile(r'"?(On \w+: )?The promise [^|"\r\n]*"?')
# Sentences that the product writes may be reworded, and must keep their figures.
OUR_SENTENCES = re.compile(r" ((warnings|hazards|cautions|consequences) \d+|reason|why|disagreement|buys|detail)$")
FIGURE = re.compile(r"\d+")
# Where a format's release, and those before it, gave a wrong result that this one must differ from.
CORRECTED = {
    "0001": [
        r"/results items 0 verdict: 'pass' is now 'unjudged'",  # none of the project's baselines fits the run
        r"/results items 0 warnings: \[\] is now \['The baseline",
        r"/results items 0 misses: .*'missed': False.* is now \[\]",  # it is listed as fixed
        r" readers 3 status: 'works' is now 'partly'",  # with one yes target, jev-guard sets only its hold level
        r" readers 3 detail: .* sets its hold level",
    ],
    "0021": [
        # Health says whether the promise is proven, in one sentence.
        r"/(health|results).* summary: .* is now '",
        r"/results\.(md|csv): ",
        # Unanswered rows are escalated rows.
        r"/report .* (curve|risk_coverage) \d+ (n|coverage|escalation): ",
        r"/compare.* gates \d (n|coverage|escalation): ",
        r"/leaderboard.* coverage(_range \d)?: ",
        r"/audit-plan buys: ",
        # A dataset names the questions that give its labels their meaning.
        r"/datasets.* question_set_id: None is now",
        r"/queues/\d+/sheet\.csv: ",  # a sheet lists the options
        # Counts and savings follow what the service did.
        r"/production.* (acted|coverage|hours_saved|escalations_saved|errors_cost|money_saved\w*( \d)?): ",
        # Reported outcomes labeled the snapshot's audit, so it proves nothing.
        r"/(production|audits).* (accuracy|accuracy_range|audited|audited_acted|acted): ",
        r"/(checks|health).*biased: False is now True",
        r"/(runs|results).* warnings: .*Reported outcomes",
    ],
}


def snapshot_of(name):
    return json.loads(gzip.decompress((FOLDER / name).read_bytes())) | {"format": Path(name).name.partition("-")[0]}


def differences(then, now, at):
    """Where `now` lacks something that `then` had. It may have more fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() - TOUCHED - ({"evidence"} if "promise" in then else set()):
            yield from differences(then[key], now.get(key, "nothing"), f"{at} {key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{at} {index}")
    elif isinstance(then, str) and isinstance(now, str):
        then, now = HEALTH_SENTENCE.sub("", then), HEALTH_SENTENCE.sub("", now)
        if FIGURE.findall(then) != FIGURE.findall(now) if OUR_SENTENCES.search(at) else then != now:
            yield f"{at}: {then!r:.200} is now {now!r:.200}"
    elif now != (pytest.approx(then) if isinstance(then, float) else then):
        yield f"{at}: {then!r:.200} is now {now!r:.200}"


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_newest_format_has_a_snapshot_with_a_row_in_every_table(kind):
    rows = snapshot_of(f"{head()}-{kind}.json.gz")["rows"]
    # These are derived, and fill only once there are thousands of decisions or many wordings.
    derived = {"decision_segments", "decision_shards", "rankings"}
    assert {name for name in Base.metadata.tables if not rows.get(name)} == derived


def each_of(pattern):
    names = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.glob(pattern))
    return pytest.mark.parametrize("restored", names, indirect=True)


@pytest.fixture
def restored(request, tmp_path):
    """A snapshot, and this release ready to serve the database in it."""
    snapshot = snapshot_of(request.param)
    environment = {"JEVBOARD_DATA_DIR": str(tmp_path), "JEVBOARD_BASE_URL": "http://jevboard.test"}
    environment |= {"TYPESAFE_AI_BASE_URL": snapshot["jev"], "JEV_API_KEY": "key", "JEVBOARD_RATE_LIMIT": "2000"}
    with ExitStack() as stack:
        # Its Jev has a fixed address, which tests in other processes take too.
        stack.enter_context(FileLock(Path(gettempdir(), f"jevboard-test-{urlsplit(snapshot['jev']).port}.lock")))
        if "postgres" in request.param:
            environment["JEVBOARD_DATABASE_URL"] = url = stack.enter_context(postgres_database())
            with psycopg.connect(url) as connection:
                connection.execute(snapshot["sql"])
        else:
            with closing(sqlite3.connect(tmp_path / "jevboard.sqlite3")) as connection:
                connection.executescript(snapshot["sql"])
        endpoint = urlsplit(snapshot["jev"])
        jev = stack.enter_context(JevServer(endpoint.hostname, endpoint.port))
        live = stack.enter_context(closing(Live(environment, tmp_path, jev)))
        live.http = httpx.Client(base_url=live.url, headers={"Authorization": snapshot["authorization"]}, timeout=600)
        yield snapshot, live


@pytest.mark.slow
@each_of("*.json.gz")
def test_every_record_reads_as_it_did_and_the_work_goes_on(restored):
    snapshot, live = restored
    ids = snapshot["ids"]
    server = live.serve("--no-worker")
    counts = row_counts(live.environment)
    records = Base.metadata.tables.keys() - {"run_arrays"}  # those are derived, and the replies show their figures
    assert [name for name in records if counts[name] < snapshot["rows"].get(name, 0)] == []
    jobs = live.do_jobs()
    replies = {url: read(live.http.get(url)) for url in sorted(snapshot["replies"], key=lists_jobs, reverse=True)}
    assert len(replies) > 50
    found = list(differences(snapshot["replies"], replies, "GET"))
    corrected = [pattern for last, patterns in CORRECTED.items() if snapshot["format"] <= last for pattern in patterns]
    unexplained = [one for one in found if not any(re.search(pattern, one) for pattern in corrected)]
    assert not unexplained, "\n".join(unexplained)
    assert [
        pattern
        for pattern in CORRECTED.get(snapshot["format"], [])
        if not any(re.search(pattern, one) for one in found)
    ] == []
    signed_in = httpx.post(f"{live.url}/sign-in", data={"email": ids["email"], "password": PASSWORD})
    assert "jevboard_login" in signed_in.cookies

    live.kill(jobs)
    live.kill(server)
    live.serve()
    live.jev.answer = answering(MARK)
    again = {"dataset_id": ids["dataset_id"], "question_set_id": ids["question_set_id"], "model": "jev-1.14.0"}
    rejected_before = 1
    assert live.finish(live.post("/projects/desk/runs", again)["id"])["calls"] == rejected_before
    (paused,) = [run for run in live.get("/projects/desk/runs")["items"] if run["status"] == "paused"]
    live.post(f"/runs/{paused['id']}/resume", {"max_cost": None}, 200)
    assert live.finish(paused["id"])["rows_done"] == paused["rows"]


@pytest.mark.slow
@each_of("killed/*.json.gz")
def test_a_run_whose_server_was_killed_finishes_and_asks_only_what_was_not_stored(restored):
    snapshot, live = restored
    server = live.serve("--no-worker")
    before = live.get(f"/runs/{snapshot['run_id']}")
    assert (before["status"], 0 < before["rows_done"] < 300) == ("running", True)
    live.kill(server)
    live.jev.answer = plausible()
    live.serve()
    assert live.finish(before["id"])["rows_done"] == 300
    assert len(live.jev.calls) == 300 - before["calls"]
    assert live.get(f"/runs/{before['id']}/report")["questions"]["team"]["n"] == 300
