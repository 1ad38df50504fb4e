"""An import is a job: it resumes, and what fails leaves nothing."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from app.core.settings import settings
from app.data.imports import uploads
from tests.data.datasets.steps import rows_of, stored_rows
from tests.stalling import stall_jobs, stalled
from tests.team import eventually, jsonl, tickets


def add(site, dataset_id, rows, expect=201):
    return site.upload(f"/datasets/{dataset_id}/rows", jsonl(rows), expect=expect)


def test_an_import_goes_on_from_each_batch_that_it_saved(site, interrupted, monkeypatch):
    monkeypatch.setattr(uploads, "BATCH_ROWS", 2)
    assert rows_of(site, site.dataset(tickets(5))) == tickets(5)
    assert [cursor.get("rows") for cursor in interrupted] == [None, 2, 4, 5]
    job = site.get("/projects/desk/jobs")["items"][-1]
    assert (job["state"], job["done"], job["total"], job["result"]) == ("done", 5, 5, {"dataset_id": 1, "version": 1})
    assert list((settings().data_dir / "jobs").iterdir()) == []


def test_two_files_added_at_once_both_arrive_whole(site, between_batches):
    made, together = site.dataset(tickets(2)), Barrier(2, timeout=60)
    between_batches.append(lambda _: together.wait())
    files = [tickets(6, 100), tickets(6, 200)]
    with ThreadPoolExecutor(2) as pool:
        numbers = list(pool.map(lambda rows: add(site, made, rows)["version"], files))
    assert sorted(numbers) == [2, 3]
    assert rows_of(site, made) == tickets(2) + files[numbers.index(2)] + files[numbers.index(3)]
    assert {one["labeled"] for one in site.get(f"/datasets/{made}/summary")["questions"]} == {14}


def test_between_batches_others_can_write_and_see_none_of_the_rows(site, between_batches):
    made, seen = site.dataset(tickets(2)), []
    between_batches.append(lambda done: site.post("/projects", {"slug": f"after-{done}"}))
    between_batches.append(lambda _: seen.append(len(rows_of(site, made))))
    add(site, made, tickets(5, 2))
    assert seen == [2, 2, 2]


def test_an_import_that_fails_half_way_leaves_no_row(site, between_batches):
    made = site.dataset(tickets(2))
    between_batches.append(lambda done: 1 / (6 - done))
    add(site, made, tickets(10), 500)
    assert (stored_rows(), site.get(f"/datasets/{made}")["version"]) == (2, 1)


@pytest.mark.slow
def test_an_import_outlives_its_server_and_then_its_worker(live):
    def job():
        return live.get("/projects/desk/jobs")["items"][0]

    def stored_by(server):
        eventually(lambda: stalled(live, live.worker_of(server)), 120)
        assert job()["stage"] == "storing"
        return job()["done"]

    (gate := stall_jobs(live)).touch()
    server, rows = live.serve(), 30_000
    eventually(lambda: live.http.get("/readyz").json()["worker_alive"])
    content = b"text,team\n" + b"".join(b"row %d,tech\n" % number for number in range(rows))
    address = live.http.post(live.project() + "/datasets/new", files={"file": ("a.csv", content)}).headers["location"]
    live.http.post("/uploads/" + address.rpartition("/")[2], data={"questions": "none"})
    before = stored_by(server)
    live.kill(server)
    server = live.serve()
    assert 0 < before < stored_by(server) < rows
    live.kill_worker(server)
    gate.unlink()
    eventually(lambda: job()["state"] == "done", 120)
    states = [row["state"] for row in rows_of(live, 1)]
    assert states == [f"row {number}" for number in range(rows)]
