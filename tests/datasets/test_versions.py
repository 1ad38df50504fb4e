"""Adding rows, and what a failed import leaves."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from sqlalchemy import func, select, update

from app.datasets import service, uploads
from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.datasets import Dataset, Row, Upload
from app.kit.actors import COMMAND_LINE
from app.kit.errors import Conflict
from tests.databases import sqlite_only
from tests.datasets.steps import rows_of
from tests.team import jsonl, tickets


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(uploads, "BATCH_ROWS", 4)


def append(dataset_id, rows, progress):
    with transaction() as session:
        incoming = service.Incoming(io.BytesIO(jsonl(rows)), progress=progress)
        return service.append_rows(session, COMMAND_LINE, session.get(Dataset, dataset_id), incoming).number


def stored_rows():
    with transaction() as session:
        return session.scalar(select(func.count()).select_from(Row))


def silence_uploads():
    with transaction() as session:
        session.execute(update(Upload).values(touched_at=now() - timedelta(hours=1)))


def test_added_rows_make_a_new_version_and_leave_the_old_one(site):
    made = site.dataset(tickets(5))
    added = site.upload(f"/datasets/{made}/rows", jsonl(tickets(6, 3)), "C:\\week\\two.jsonl")
    assert (added["id"], added["version"], added["rows"]) == (made, 2, 11)
    assert added["warnings"] == ["The dataset already had the state of 2 rows. Each row counts."]
    assert rows_of(site, made) == tickets(5) + tickets(6, 3)
    assert rows_of(site, made, version=1) == tickets(5)
    assert stored_rows() == 11
    versions = site.get(f"/datasets/{made}/versions")["items"]
    assert [(one["version"], one["change"]) for one in versions] == [
        (2, "Added 6 rows from two.jsonl"),
        (1, "Added 5 rows from rows.jsonl"),
    ]
    assert site.get("/projects/desk/datasets") == {"items": [added], "total": 1}
    assert site.get(f"/datasets/{made}", version=1)["rows"] == 5
    assert "its latest is 2" in site.get(f"/datasets/{made}/rows.jsonl", 404, version=3)["detail"]


def test_two_files_added_at_once_both_arrive_whole(site):
    made, together = site.dataset(tickets(2)), Barrier(2, timeout=60)
    files = [tickets(10, 100), tickets(10, 200)]
    with ThreadPoolExecutor(2) as pool:
        numbers = list(pool.map(lambda rows: append(made, rows, lambda *_: together.wait()), files))
    assert sorted(numbers) == [2, 3]
    assert rows_of(site, made) == tickets(2) + files[numbers.index(2)] + files[numbers.index(3)]
    assert {one["labeled"] for one in site.get(f"/datasets/{made}/summary")["questions"]} == {22}


def test_between_batches_others_can_write_and_see_none_of_the_rows(site):
    made, seen = site.dataset(tickets(2)), []

    def meanwhile(done, total):
        site.post("/projects", {"slug": f"after-{done}"})
        seen.append(len(rows_of(site, made)))

    append(made, tickets(10, 2), meanwhile)
    assert seen == [2, 2, 2]


def test_an_import_that_fails_half_way_leaves_no_row(site):
    made = site.dataset(tickets(2))
    with pytest.raises(ZeroDivisionError):
        append(made, tickets(20), lambda done, total: 1 / (12 - done))
    assert (stored_rows(), site.get(f"/datasets/{made}")["version"]) == (2, 1)


def test_the_worker_clears_away_what_a_dead_process_left_and_nothing_else(site):
    def die(done, total):
        if done == 12:
            raise SystemExit

    made = site.dataset(tickets(2))
    with pytest.raises(SystemExit):
        append(made, tickets(20), die)
    site.work()
    assert stored_rows() == 14
    silence_uploads()
    site.work()
    assert (stored_rows(), rows_of(site, made)) == (2, tickets(2))


@pytest.mark.parametrize("after", [4, 10])
def test_an_import_that_was_given_up_for_dead_cannot_finish_with_rows_missing(site, after):
    def stall(done, total):
        if done == after:
            silence_uploads()
            site.work()

    made = site.dataset(tickets(2))
    with pytest.raises(Conflict):
        append(made, tickets(10), stall)
    assert (stored_rows(), site.get(f"/datasets/{made}")["version"]) == (2, 1)


@sqlite_only
def test_added_rows_count_their_levels_as_the_dataset_does(site):
    made = site.upload(site.project() + "/datasets", b"text,mood\na,1\n", "a.csv", mapping='{"first_level": 1}')["id"]
    path = f"/datasets/{made}/rows"
    assert (
        "count from 1" in site.upload(path, b"text,mood\nb,1\n", "b.csv", 409, mapping='{"first_level": 0}')["detail"]
    )
    site.upload(path, b"text,mood\nb,2\n", "b.csv", question_set_id=site.questions())
    assert [row["labels"]["mood"] for row in rows_of(site, made)] == ["1", "middle"]


@sqlite_only
def test_another_projects_ids_are_not_found(site):
    made, asked = site.dataset(tickets(2)), site.questions()
    site.post(f"/datasets/{made}/corrections", {"position": 0, "question": "team", "label": None})
    site.upload(site.project("other") + "/datasets", jsonl(tickets(1)), expect=404, question_set_id=asked)
    own = site.dataset(tickets(1), "other")
    outsider = site.client("editor", "other")
    paths = [f"/datasets/{made}{end}" for end in ["", "/rows", "/rows.csv", "/rows.jsonl", "/summary", "/versions"]]
    paths += ["/corrections/1", f"/question-sets/{asked}", f"/datasets/{own}/summary?question_set_id={asked}"]
    assert {outsider.get("/api/v1" + path).status_code for path in paths} == {404}
    assert outsider.get(f"/projects/other/questions/new?dataset_id={made}").status_code == 404
