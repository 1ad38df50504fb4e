"""A disk that really fills: a small tmpfs, where this user may mount one."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import event, text

from app.core.db.engine import engine, transaction
from app.core.kit import disk
from app.core.settings import settings
from app.data.datasets import tasks as search_tasks
from tests.databases import postgres_only, sqlite_only
from tests.housekeeping.removal.traces import row_counts
from tests.team import QUESTIONS, eventually, jsonl, tickets

FULL = "disk is full"


@pytest.fixture
def small_disk(tmp_path, live):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    live.environment |= {"JEVBOARD_DATA_DIR": str(folder / "data"), "TMPDIR": str(folder)}
    yield folder
    live.close()
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(file):
    with suppress(OSError), file.open("ab", buffering=0) as out:
        while True:
            out.write(bytes(2**16))


def leave(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


def heavy(count, start):
    return jsonl(row | {"meta": {"more": "x" * 5000}} for row in tickets(count, start))


@sqlite_only
def test_uploads_and_runs_say_so_and_deleting_makes_room(live, small_disk):
    live.jev.latency, live.environment["JEVBOARD_CONCURRENCY"] = 0.1, "2"
    live.serve()
    big = live.upload(live.project() + "/datasets", heavy(9000, 1000))
    run = f"/runs/{live.start(tickets(300))}"
    reserve = small_disk / "data/jevboard.sqlite3.reserve"
    eventually(lambda: live.jev.paid and reserve.exists() and reserve.stat().st_size == disk.RESERVE_BYTES)
    fill(small_disk / "another program's")

    assert FULL in eventually(lambda: live.get(run)["error"])
    for content in (jsonl(tickets(3)), heavy(9000, 0)):  # the second does not fit even as it is received
        assert FULL in live.upload("/projects/desk/datasets", content, expect=507)["detail"]
    page = live.http.post("/projects/desk/datasets/new", files={"file": ("rows.jsonl", heavy(9000, 0))})
    assert (page.status_code, FULL in page.text) == (507, True)

    fill(small_disk / "another program's")
    live.call("DELETE", f"/datasets/{big['id']}", 204)
    live.jev.latency = 0
    live.post(run + "/resume", expect=200)
    assert live.finish(run.rpartition("/")[2])["rows_done"] == len(live.jev.paid) == 300
    assert live.upload("/projects/desk/datasets", jsonl(tickets(3)))["rows"] == 3


@sqlite_only
def test_the_reserve_is_kept_whole_and_most_of_it_waits_for_a_deletion(site, monkeypatch):
    dataset = site.upload(site.project() + "/datasets", jsonl(tickets(3)))
    reserve = Path(f"{settings().sqlite_file}.reserve")
    reserve.write_bytes(b"cut short")
    leave(monkeypatch, 2**30)
    disk.keep_reserve()
    assert reserve.stat().st_size == 32 * 2**20
    leave(monkeypatch, 0)
    for mib in (31, 30, 29, 28, 27, 26, 25, 24, 24):
        with transaction() as session:
            session.execute(text("SELECT 1"))
            assert reserve.stat().st_size == mib * 2**20
    site.call("DELETE", f"/datasets/{dataset['id']}", 204)
    assert reserve.stat().st_size == 0


@sqlite_only
def test_with_little_room_no_index_is_built_and_rows_are_deleted_a_few_at_a_time(site, monkeypatch):
    dataset = site.upload(site.project() + "/datasets", jsonl(tickets(600)))
    assert search_tasks.turns_due()
    leave(monkeypatch, 16 * 2**20)
    assert not search_tasks.turns_due()
    changed = []

    @event.listens_for(engine(), "after_cursor_execute", named=True)
    def count(cursor, context, **_):
        if (context.isupdate or context.isdelete) and context.compiled.statement.table.name == "dataset_rows":
            changed.append(cursor.rowcount)

    site.call("DELETE", f"/datasets/{dataset['id']}", 204)
    assert (sum(changed), max(changed)) == (1200, 64)


@sqlite_only
def test_an_import_that_fills_the_database_fails_and_leaves_nothing(site):
    path = site.project() + "/datasets"
    with transaction() as session:
        most = session.scalar(text("PRAGMA page_count")) + 50
    event.listen(engine(), "checkout", lambda connection, *_: connection.execute(f"PRAGMA max_page_count={most}"))
    assert FULL in site.upload(path, heavy(100, 0), expect=507)["detail"]
    assert not {"uploads", "dataset_rows"} & set(row_counts())
    assert site.upload(path, heavy(3, 0))["rows"] == 3


@postgres_only
def test_what_postgres_says_of_its_own_disk_is_passed_on(site):
    with transaction() as session:
        refuse = "BEGIN RAISE disk_full; END"
        session.execute(text(f"CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS '{refuse}'"))
        for table in ("question_sets", "dataset_rows"):
            session.execute(text(f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()"))
    path = site.project()
    assert FULL in site.upload(path + "/datasets", jsonl(tickets(3)), expect=507)["detail"]
    assert FULL in site.post(path + "/question-sets", {"questions": QUESTIONS}, 507)["detail"]
