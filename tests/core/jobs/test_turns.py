"""The rules that hold for every kind of job, shown on one that copies names into question sets."""

import asyncio
import io
import weakref
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, text, update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.jobs import Heartbeat, Job, JobKind, JobState
from app.core.db.tables.projects import QuestionSet
from app.core.jobs import fence, files, queue, service, status, turns, waiting
from app.core.kit.actors import COMMAND_LINE
from app.core.kit.disk import DiskFull
from app.core.kit.errors import Conflict, NotFound
from app.core.settings import settings
from jevboard.errors import InputError, Problem
from jevboard.formats.spool import Spool
from tests.databases import one_database, postgres_only
from tests.team import tickets


class Copying:
    """`before[name]` is called once, before that name is saved."""

    def __init__(self, site):
        site.project()
        self.site, self.before = site, {}

    def start(self, **options):
        with transaction() as session:
            self.id = service.start(session, JobKind.SAMPLE, COMMAND_LINE, 1, "Copying", **options).id

    def handle(self, session, work):
        for at in range(work.job.cursor.get("at", 0), 3):
            self.before.pop("abc"[at], lambda: None)()
            session.add(QuestionSet(project_id=1, name="abc"[at], questions={}, author=work.actor.name))
            work.save({"at": at + 1}, stage="copying", done=at + 1, total=3)
        return {"copied": 3}

    def clear_up(self, session, work):
        session.execute(delete(QuestionSet))

    def names(self):
        with transaction() as session:
            return "".join(session.scalars(select(QuestionSet.name).order_by(QuestionSet.id)))

    def shown(self, *fields):
        job = self.site.get(f"/jobs/{self.id}")
        return tuple(job[field] for field in fields)

    def set(self, **changes):
        with transaction() as session:
            session.execute(update(Job).values(**changes))


def raising(error):
    def fail():
        raise error

    return fail


@pytest.fixture
def copying(site, monkeypatch):
    copying = Copying(site)
    monkeypatch.setitem(turns.HANDLERS, JobKind.SAMPLE, (copying.handle, copying.clear_up))
    return copying


def test_a_job_resumes_from_each_cursor_and_is_forgotten_after_a_week(site, copying, interrupted):
    file = files.keep(upload := io.BytesIO(b"text"))
    assert (file.read_bytes(), upload.closed) == (b"text", True)
    copying.start(file=file)
    assert copying.shown("state") == ("queued",)
    site.work()
    assert (copying.names(), interrupted) == ("abc", [{"at": 1}, {"at": 2}, {"at": 3}])
    assert copying.shown("state", "done", "total", "result") == ("done", 3, 3, {"copied": 3})
    assert not file.exists()
    assert site.get("/projects/desk/jobs")["total"] == 1
    assert "Copying" in site.page("/projects/desk/jobs")
    assert "Done, in" in site.page(f"/jobs/{copying.id}")
    copying.set(finished_at=now() - timedelta(days=7, minutes=1))
    site.work()
    site.get(f"/jobs/{copying.id}", 404)


@pytest.mark.parametrize(
    "error", [InputError("Bad.", [Problem(3, "odd")]), NotFound("Gone."), Conflict("No.", ["Why."], forceable=True)]
)
def test_a_refusal_reaches_the_waiter_whole_and_nothing_is_left(copying, error):
    copying.before["c"] = raising(error)
    copying.start()
    got = service.failure_of(asyncio.run(waiting.ended(copying.id)))
    assert isinstance(got, type(error))
    assert vars(error).items() <= vars(got).items()
    assert error.detail in copying.site.page(f"/jobs/{copying.id}")
    assert (copying.names(), copying.shown("state")) == ("", ("failed",))


@one_database
def test_a_failed_job_gives_back_its_temporary_files_at_once(site, copying):
    spools = []

    def refuse():
        spools.append(weakref.ref(spool := Spool()))
        raise InputError(f"It has {len(spool)} rows.")

    copying.before["a"] = refuse
    copying.start()
    site.work()
    assert [spool() for spool in spools] == [None]


def test_a_bug_fails_the_job_without_showing_its_text(site, copying):
    copying.before["b"] = raising(KeyError("secret"))
    copying.start()
    site.work()
    (error,) = copying.shown("error")
    assert (error["status"], "secret" in error["detail"], copying.names()) == (500, False, "")


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (DiskFull(), ("done", {"copied": 3})),
        (KeyError(), ("done", {"copied": 3})),
        (NotFound("Gone."), ("failed", {})),
    ],
)
def test_a_job_that_is_finished_after_a_fault_of_the_server_is_done(copying, monkeypatch, error, shown):
    monkeypatch.setitem(turns.HANDLERS, JobKind.SAMPLE, (copying.handle, copying.handle))
    copying.before["b"] = raising(error)
    copying.start()
    failure = service.failure_of(asyncio.run(waiting.ended(copying.id)))
    assert (copying.names(), copying.shown("state", "result")) == ("abc", shown)
    assert (failure is None) == (shown[0] == "done")


def test_a_cancelled_job_stops_at_its_next_save(site, copying):
    def cancel():
        assert "Copying: 1 of 3 rows." in site.page(f"/jobs/{copying.id}")
        with transaction() as session:
            assert service.cancel(session, Job.id == copying.id)

    copying.before |= {"b": cancel, "c": pytest.fail}
    copying.start()
    site.work()
    assert (copying.names(), copying.shown("state")) == ("", ("cancelled",))


def test_a_turn_that_was_taken_over_commits_nothing_more(site, copying):
    def set_workflow(to):
        schema = "" if settings().sqlite_file else "dbos."
        with fence.fenced(None), transaction() as session:
            change = text(f"UPDATE {schema}workflow_status SET status = :to RETURNING workflow_uuid")
            return session.scalar(change, {"to": to})

    copying.before["b"] = lambda: set_workflow("CANCELLED")
    copying.start()
    with fence.fenced(set_workflow("PENDING")):
        turns.take_turn(copying.id)
    assert (copying.names(), copying.shown("state")) == ("a", ("running",))
    site.work()
    assert (copying.names(), copying.shown("state")) == ("abc", ("done",))


def test_a_job_that_is_given_up_fails_and_is_cleared_up_after(site, copying):
    copying.before["b"] = raising(fence.Interrupted())
    copying.start()
    turns.take_turn(copying.id)
    turns.give_up(copying.id)
    site.work()
    assert (copying.names(), copying.shown("state")) == ("", ("failed",))
    assert "again and again" in site.page(f"/jobs/{copying.id}")


def test_nobody_waits_for_a_job_whose_clearing_up_keeps_failing(site, copying, monkeypatch):
    monkeypatch.setattr(site, "take_turn", lambda *_: None)
    copying.start()
    turns.give_up(copying.id)
    turns.give_up(copying.id)
    assert asyncio.run(waiting.ended(copying.id)).state == JobState.STOPPING
    assert "keeps failing" in site.page(f"/jobs/{copying.id}")


def test_a_request_stops_waiting_once_every_worker_has_been_silent_for_long(site, copying, monkeypatch):
    monkeypatch.setattr(site, "take_turn", lambda *_: None)
    monkeypatch.setattr(waiting, "PATIENCE", timedelta())
    copying.start()
    with pytest.raises(waiting.NoWorker, match=f"job {copying.id} has to wait"):
        asyncio.run(waiting.ended(copying.id))


def test_with_no_worker_a_download_or_a_deletion_is_refused_and_changes_nothing(site, monkeypatch):
    path = f"/datasets/{site.dataset(tickets(3))}"
    monkeypatch.setattr(queue, "waker", None)
    assert "No worker is alive" in site.get(path + "/rows.jsonl", 503)["detail"]
    site.call("DELETE", path, 503)
    assert (site.get(path)["rows"], site.get("/projects/desk/jobs")["total"]) == (3, 1)


def test_a_worker_is_not_taken_for_dead_for_the_time_that_the_database_was_away(site):
    long_ago = now() - 10 * status.DEAD_AFTER
    with transaction() as session:
        session.add_all(Heartbeat(id=each, seen_at=long_ago) for each in (status.RECONCILING, 7, 8))
        assert sorted(status.living_workers(session)) == [7, 8]
        status.beat(session)
        status.beat(session, 8)
        assert status.living_workers(session) == [8]


@postgres_only
def test_a_worker_without_the_file_passes_the_job_on_and_at_last_fails_it(site, copying, tmp_path):
    copying.start(file=files.keep())
    site.set(data_dir=tmp_path / "elsewhere")
    turns.take_turn(copying.id)
    assert copying.shown("state") == ("queued",)
    copying.set(stage_at=now() - turns.PASSED_ON_FOR[JobState.QUEUED])
    turns.take_turn(copying.id)
    state, error = copying.shown("state", "error")
    assert (state, "JEVBOARD_DATA_DIR" in error["detail"]) == ("failed", True)
