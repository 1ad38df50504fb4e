"""What a release stored opens, whole, in this one."""

import gzip
import json
import sqlite3
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest

from app.db.tables.base import Base
from tests.databases import postgres_database
from tests.everything import answering
from tests.jev_server import JevServer
from tests.live import Live
from tests.signing_in import PASSWORD
from tests.storage.snapshot import FOLDER, MARK, head, read, row_counts

# Reading, or the clock, moves these on.
TOUCHED = {"last_used_at", "last_fetch", "fetches", "fetched_at", "generatedAt"}


def snapshot_of(name):
    return json.loads(gzip.decompress((FOLDER / name).read_bytes()))


def differences(then, now, at):
    """Where `now` lacks something that `then` had. It may have more fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() - TOUCHED:
            yield from differences(then[key], now.get(key, "nothing"), f"{at} {key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{at} {index}")
    elif now != (pytest.approx(then) if isinstance(then, float) else then):
        yield f"{at}: {then!r:.200} is now {now!r:.200}"


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_newest_format_has_a_snapshot_with_a_row_in_every_table(kind):
    rows = snapshot_of(f"{head()}-{kind}.json.gz")["rows"]
    assert [name for name in Base.metadata.tables if not rows.get(name)] == []


@pytest.fixture(params=sorted(path.name for path in FOLDER.glob("*.json.gz")))
def restored(request, tmp_path):
    """A snapshot, and this release ready to serve the database in it."""
    snapshot = snapshot_of(request.param)
    environment = {"JEVBOARD_DATA_DIR": str(tmp_path), "JEVBOARD_BASE_URL": "http://jevboard.test"}
    environment |= {"TYPESAFE_AI_BASE_URL": snapshot["jev"], "JEV_API_KEY": "key", "JEVBOARD_RATE_LIMIT": "2000"}
    with ExitStack() as stack:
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


def test_every_record_reads_as_it_did_and_the_work_goes_on(restored):
    snapshot, live = restored
    ids = snapshot["ids"]
    server = live.serve("--no-worker")
    counts = row_counts(live.environment)
    assert [name for name in Base.metadata.tables if counts[name] < snapshot["rows"].get(name, 0)] == []
    replies = {url: read(live.http.get(url)) for url in snapshot["replies"]}
    assert len(replies) > 50
    assert list(differences(snapshot["replies"], replies, "GET")) == []
    signed_in = httpx.post(f"{live.url}/sign-in", data={"email": ids["email"], "password": PASSWORD})
    assert "jevboard_login" in signed_in.cookies

    live.kill(server)
    live.serve()
    live.jev.answer = answering(MARK)
    again = {"dataset_id": ids["dataset_id"], "question_set_id": ids["question_set_id"], "model": "jev-1.14.0"}
    rejected_before = 1
    assert live.finish(live.post("/projects/desk/runs", again)["id"])["calls"] == rejected_before
    (paused,) = [run for run in live.get("/projects/desk/runs")["items"] if run["status"] == "paused"]
    live.post(f"/runs/{paused['id']}/resume", {"max_cost": None}, 200)
    assert live.finish(paused["id"])["rows_done"] == paused["rows"]
