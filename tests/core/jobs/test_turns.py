"""The rules that hold for every kind of job, shown on one that copies names into question sets."""

import asyncio
import io
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import QuestionSet
from app.core.jobs import files, service, status, tasks, turns, waiting
from app.core.kit.actors import COMMAND_LINE
from app.core.kit.disk import DiskFull
from app.core.kit.errors import Conflict, NotFound
from jevboard.errors import InputError, Problem
from tests.databases import postgres_only, sqlite_only


class Died(BaseException):
    pass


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
    monkeypatch.setitem(turns._HANDLERS, JobKind.SAMPLE, (copying.handle, copying.clear_up))
    return copying


def test_a_job_resumes_from_each_cursor_and_is_forgotten_after_a_week(site, copying, interrupted):
    file = files.keep(io.BytesIO(b"text"))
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


@sqlite_only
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


@sqlite_only
def test_a_bug_fails_the_job_without_showing_its_text(site, copying):
    copying.before["b"] = raising(KeyError("secret"))
    copying.start()
    site.work()
    (error,) = copying.shown("error")
    assert (error["status"], "secret" in error["detail"], copying.names()) == (500, False, "")


@sqlite_only
@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (DiskFull(), ("done", {"copied": 3})),
        (KeyError(), ("done", {"copied": 3})),
        (NotFound("Gone."), ("failed", {})),
    ],
)
def test_a_job_that_is_finished_after_a_fault_of_the_server_is_done(copying, monkeypatch, error, shown):
    monkeypatch.setitem(turns._HANDLERS, JobKind.SAMPLE, (copying.handle, copying.handle))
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


def test_a_holder_that_was_taken_for_dead_saves_nothing_more(site, copying):
    def freeze():
        turns.take_turn(copying.id)
        assert copying.names() == "a"
        copying.set(free_at=now())
        turns.take_turn(copying.id)

    copying.before["b"] = freeze
    copying.start()
    site.work()
    assert (copying.names(), copying.shown("state")) == ("abc", ("done",))


@sqlite_only
def test_a_job_that_keeps_killing_its_process_is_given_up(site, copying):
    copying.start()
    for _ in range(turns.MOST_LOST_TURNS):
        copying.before["b"] = raising(Died())
        with pytest.raises(Died):
            site.work()
        copying.set(free_at=now())
    site.work()
    assert (copying.names(), copying.shown("state")) == ("", ("failed",))


@postgres_only
def test_a_worker_without_the_file_leaves_the_job_to_the_process_that_has_it(site, copying, tmp_path):
    ours = files.path_of("")
    copying.start(file=files.keep())
    with transaction() as session:
        status.beat(session)
    site.set(data_dir=tmp_path / "elsewhere")
    turns.take_turn(copying.id)
    assert copying.shown("state") == ("queued",)
    site.set(data_dir=ours)
    asyncio.run(asyncio.wait_for(waiting.ended(copying.id), turns.LEFT_TO_WORKERS.total_seconds() - 2))
    assert copying.names() == "abc"


@postgres_only
def test_a_job_whose_file_is_on_no_machine_is_given_up(site, copying):
    copying.start(file=files.path_of("jobs/lost"))
    copying.set(free_at=now() - tasks.GIVEN_UP_AFTER)
    site.work()
    assert copying.shown("state") == ("cancelled",)
