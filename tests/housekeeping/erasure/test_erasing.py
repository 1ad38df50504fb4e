"""After an erasure the words are nowhere, and the figures are as they were."""

import io
import subprocess

import httpx
import numpy as np
import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import RunArrays
from app.core.settings import settings
from app.housekeeping.erasure.targets import Target
from app.monitoring.alerts import traffic
from app.server.operations.backups import back_up
from tests.housekeeping.erasure.people import ADDRESS, ANSWERS, NAME, WORDS, spread, their_rows
from tests.housekeeping.removal.traces import holders_of
from tests.live import alive
from tests.signing_in import member
from tests.stalling import stall_jobs, stalled
from tests.team import eventually, jsonl, tickets
from tests.whole.routes import address, routes_of

ERASED = "[text erased]"
PATH = "/projects/desk/erasures"


def in_storage():
    with transaction() as session:
        packed = [np.load(io.BytesIO(data)) for data in session.scalars(select(RunArrays.data))]
    unpacked = b"".join(array.tobytes() for file in packed for array in file.values())
    found = {
        words: holders_of(words) | ({"run arrays"} if words.encode() in unpacked else set())
        for words in (NAME, NAME.title(), WORDS)
    }
    return {words: places for words, places in found.items() if places}


def in_answers(team, ids):
    """Every read of the API, and so every export, of the run and of the imported one."""
    paths = [path for method, path, _ in routes_of(team.app) if method == "GET" and path.startswith("/api/")]
    urls = {address(path, ids | {"run_id": run}) for path in paths for run in (ids["a"], ids["b"])}
    answers = {url: team.http.get(url) for url in urls}
    assert [url for url, answer in answers.items() if answer.status_code >= 500] == []
    return [url for url, answer in answers.items() if NAME in answer.text.lower() or WORDS in answer.text]


def figures(team, ids):
    reports = [team.get(f"/runs/{ids[run]}/report", slice="meta.source") for run in "ab"]
    return reports, team.http.get("/api/v1/projects/desk/thresholds.json").content


@pytest.mark.slow
def test_the_words_are_gone_and_the_figures_stay_however_often_it_is_interrupted(site, interrupted):
    ids = spread(site)
    before, looked = figures(site, ids), site.post(PATH, {"text": NAME.upper(), "dry_run": True}, 200)
    assert (looked["rows"], looked["decisions"], looked["waiting_files"], len(in_storage())) == (6, 2, 1, 3)

    started = site.post(PATH, {"text": NAME.upper()})
    assert started["status"] == "running"
    interrupted.clear()
    site.work()
    assert len(interrupted) > 8
    done = site.get(f"/erasures/{started['id']}")
    assert (done["status"], done["rows"], done["decisions"]) == ("done", 6, 2)
    assert in_storage() == {}
    assert holders_of(NAME.upper()) == set()
    assert figures(site, ids) == before
    assert site.get("/audit")["items"][0]["detail"] == f"Erasure {done['id']}, by text: 6 rows and 2 decisions"
    assert site.get(f"/runs/{ids['a']}/rows/3")["state"] == ERASED
    assert site.get(f"/queues/{ids['queue_id']}")["skipped"] == 3
    assert site.get(f"/queues/{ids['audit_queue']}")["skipped"] == 2
    assert site.get("/projects/desk/decisions", text="It stays")["total"] == 1


def test_an_erasure_whose_server_was_killed_is_finished_and_leaves_no_answer_backup_or_log(site, live, caplog):
    ids = spread(site, 120)
    site.dataset([row | {"meta": {"customer": ADDRESS}} if at % 2 else row for at, row in enumerate(tickets(12_000))])
    live.environment["JEVBOARD_LOG_LEVEL"] = "debug"
    live.http = httpx.Client(
        base_url=live.url, headers={"Authorization": site.http.headers["authorization"]}, timeout=60
    )
    stall_jobs(live).touch()
    server = live.serve()
    started = live.post(PATH, {"text": NAME})
    worker = live.worker_of(server)
    eventually(lambda: stalled(live, worker))
    live.kill(server)
    eventually(lambda: not alive(worker))

    site.work()
    done = site.get(f"/erasures/{started['id']}")
    assert (done["status"], done["rows"], done["decisions"]) == ("done", 6006, 2)
    assert in_storage() == {}
    assert in_answers(site, ids) == []
    if url := settings().database_url:
        backup = subprocess.run(["pg_dump", url], capture_output=True, check=True).stdout
    else:
        back_up(live.folder / "backup.sqlite3")
        backup = (live.folder / "backup.sqlite3").read_bytes()
    assert b"ticket 118" in backup
    assert [
        words
        for words in (NAME, WORDS)
        if words.encode() in (backup + live.log.read_bytes() + caplog.text.encode()).lower()
    ] == []


def test_a_meta_value_matches_whole_and_its_rows_leave_the_search_index(site):
    rows = their_rows(600)
    rows[8]["meta"]["customer"] = f"not.{ADDRESS}".replace(NAME, "kim")
    rows[9]["meta"]["customer"] = "kim@example.com"
    dataset = site.dataset(rows)
    site.work()
    assert site.post(PATH, {"meta": {"customer": "KIM@example.com"}, "dry_run": True}, 200)["rows"] == 1
    site.post(PATH, {"meta": {"customer": ADDRESS}})
    site.work()
    assert in_storage() == {}
    assert site.get(f"/datasets/{dataset}/rows")["items"][4]["meta"] == rows[4]["meta"] | {
        "customer": ERASED,
        "phone": ERASED,
    }
    assert site.get(f"/datasets/{dataset}/rows", text="kim@")["total"] == 2


def test_every_spelling_of_a_name_goes_and_nothing_else_does(site):
    theirs = ["Tom\nNúñez", "Tom  Núñez", "TOM\xa0NÚÑEZ", "Tom Nu\u0301n\u0303ez", {"to": ["Hi, Tom Nú\u200bñez here"]}]
    others = [{"customer_tier": "gold", "tom núñez": 1}, "Atom Núñez", "See you tomorrow"]
    dataset = site.dataset([{"state": state} for state in theirs + others] + tickets(500))
    decisions = [{"id": f"d{at}", "answers": ANSWERS, "state": state} for at, state in enumerate(theirs + others)]
    site.post("/projects/desk/decisions", {"decisions": decisions}, 200)
    site.work()

    looked = site.post(PATH, {"text": "Tom", "dry_run": True}, 200)
    assert (looked["rows"], looked["decisions"], looked["near_misses"]) == (5, 5, 4)
    assert sorted(looked["longer_words"]) == ["atom", "tomorrow"]
    assert site.post(PATH, {"text": "Tom", "inside_words": True, "dry_run": True}, 200)["rows"] == 7
    example = site.post(PATH, {"text": "tom núñez", "dry_run": True}, 200)["examples"][4]
    why = [example[part] for part in ("field", "before", "matched", "after")]
    assert why == ["state.to", "Hi, ", "Tom Nú\u200bñez", " here"]

    site.post(PATH, {"text": "tom núñez"})
    site.work()
    left = [ERASED] * 5 + others
    assert [row["state"] for row in site.get(f"/datasets/{dataset}/rows", limit=8)["items"]] == left
    assert [one["state"] for one in site.get("/projects/desk/decisions")["items"]][::-1] == left


def test_an_erased_row_is_never_sent_again(site):
    ids = {"dataset_id": site.dataset(their_rows(8)), "question_set_id": site.questions(), "fresh": True}
    earlier = site.finish(site.post("/projects/desk/runs", ids)["id"])
    paused = site.post("/projects/desk/runs", ids)["id"]
    site.post(f"/runs/{paused}/pause", expect=200)
    site.post(PATH, {"text": NAME})
    site.work()
    site.jev.calls.clear()

    assert site.post("/projects/desk/runs/estimate", ids, 200)["rows"] == 5
    assert site.finish(site.post("/projects/desk/runs", ids)["id"])["rows"] == 5
    again = site.finish(site.post(f"/runs/{earlier['id']}/repeat", {"fresh": True})["id"])
    assert (
        site.finish(
            site.post(
                f"/runs/{again['id']}/rows/7/label",
                {"question": "urgent", "reason": "Reread", "label": not tickets(8)[7]["labels"]["urgent"]},
            )["id"]
        )["rows"]
        == 5
    )
    site.post(f"/runs/{paused}/resume", {}, 200)
    assert site.finish(paused)["rows_unanswered"] == 3
    assert {call.state for call in site.jev.calls} == {
        row["state"] for row in their_rows(8) if WORDS not in row["state"]
    }
    site.post("/projects/desk/queues", {"run_id": earlier["id"], "size": 6}, 422)


def test_a_dataset_that_was_published_from_can_be_emptied_and_filled_again(site):
    run = site.run(their_rows(120))
    site.publish(run, target_accuracy=0.8)
    dataset, report = f"/datasets/{run['dataset_id']}", site.get(f"/runs/{run['id']}/report")
    site.call("DELETE", dataset, 409)
    site.post(dataset + "/erasures")
    site.work()
    assert in_storage() == {}
    assert holders_of("ticket 1") == set()
    assert site.get(f"/runs/{run['id']}/report") == report
    assert site.get(dataset)["erased_rows"] == 120

    again = {"dataset_id": run["dataset_id"], "question_set_id": run["question_set_id"]}
    site.post("/projects/desk/runs", again, 409)
    site.upload(dataset + "/rows", jsonl(tickets(4, 500)))
    assert site.finish(site.post("/projects/desk/runs", again)["id"])["rows"] == 4


def test_the_preview_counts_copies_only_where_the_caller_is_an_admin(site):
    for slug in ("desk", "theirs", "shared"):
        site.dataset(their_rows(6), slug)
    site.questions({"is": {"kind": "noul", "instructions": f"Is it from {NAME}?"}})
    asked = {"text": NAME, "dry_run": True}
    assert [(one["project"], one["rows"]) for one in site.post(PATH, asked, 200)["elsewhere"]] == [
        ("shared", 3),
        ("theirs", 3),
    ]
    looked = (
        member(site, "kim@example.com", desk="admin", shared="admin", theirs="labeler")
        .post("/api/v1" + PATH, json=asked)
        .json()
    )
    assert [one["project"] for one in looked["elsewhere"]] == ["shared"]
    assert "The words stay in 1 wording, which cannot change." in looked["warnings"]

    assert "theirs" not in str(site.post(PATH, {"text": NAME}))
    site.work()
    assert [site.post(f"/projects/{slug}/erasures", asked, 200)["rows"] for slug in ("desk", "theirs")] == [0, 3]


@pytest.mark.parametrize("written", ["JOSE\u0301  Quill", "José\nQuill", 'said "Jos\\u00e9 Quill"'])
def test_notes_and_reasons_for_skipping_are_found_in_every_spelling(site, written):
    run = site.run(tickets(3), name=f"For {written}".replace("\n", " "))
    queue = site.post("/projects/desk/queues", {"run_id": run["id"], "size": 2, "name": "Queue"})
    for reason in (written, "Unclear"):
        item = site.post(f"/queues/{queue['id']}/next", expect=200)
        site.call("PUT", f"/queue-items/{item['id']}", 200, json={"skip": reason})

    site.post("/projects/desk/erasures", {"text": "josé quill"})
    site.work()

    left = str([site.get(f"/queues/{queue['id']}/items"), site.get(f"/runs/{run['id']}")])
    assert "Quill" not in left
    assert "Unclear" in left


def test_a_name_in_a_traffic_alert_is_erased(site):
    site.dataset(tickets(3))
    with transaction() as session:
        traffic.shifted(session, session.scalars(select(Project)).one(), "production", 1, [f"{NAME} is 40% of it."])

    site.post("/projects/desk/erasures", {"text": NAME})
    site.work()

    [[reason]] = [alert["reasons"] for alert in site.get("/projects/desk/alerts")["items"]]
    assert NAME not in reason
    assert reason.endswith(" is 40% of it.")


def test_the_page_erases_no_more_than_its_preview_showed(site):
    site.dataset(their_rows(6))
    assert "3 rows and 0 decisions match" in site.http.post(PATH, data={"text": NAME}).text
    site.dataset(their_rows(6))
    stale = site.http.post(PATH, data={"text": NAME, "at_most": 3})
    assert (stale.status_code, "6 rows and 0 decisions match" in stale.text) == (409, True)
    assert site.get(PATH)["total"] == 0
    started = site.http.post(PATH, data={"text": ADDRESS, "field": "customer", "at_most": 6})
    site.work()
    assert "Erased 6 rows" in site.page(started.headers["location"])
    for body in ({}, {"text": "ab"}, {"meta": {}}, {"meta": {"customer": " "}}, {"text": NAME, "meta": {"a": 1}}):
        site.post(PATH, body, 422)


@pytest.mark.parametrize(
    ("target", "written", "left"),
    [
        ({"text": "zoë"}, 'ZOË, or "Zo\\u00eb"', f'{ERASED}, or "{ERASED}"'),
        ({"text": "strasse"}, "Die Straße", f"Die {ERASED}"),
        ({"text": "Tom Lee"}, 'Tom\xa0Lee, "Tom\\nLee", Tom Leeds', f'{ERASED}, "{ERASED}", Tom Leeds'),
        ({"text": "text"}, f"A text, {ERASED}", f"A {ERASED}, {ERASED}"),
        ({"meta": {"name": "Ann"}}, "Ann planned it", f"{ERASED} planned it"),
        ({"meta": {"customer": 120}}, "Added 120 rows", "Added 120 rows"),
    ],
)
def test_mentions_are_replaced(target, written, left):
    assert Target(**target).scrubbed({"said": [written, 1]}) == {"said": [left, 1]}
