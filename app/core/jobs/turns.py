"""Doing a job. One process at a time holds it; if that one stops or dies, another goes on from the stored cursor."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from threading import Event, Semaphore, Thread
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, update
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Session

from app.core.db.connections import budget
from app.core.db.engine import transaction
from app.core.db.tables.accounts import Role
from app.core.db.tables.base import now
from app.core.db.tables.jobs import UNENDED, Job, JobKind, JobState
from app.core.jobs import files, status
from app.core.jobs.service import stored_error
from app.core.kit import disk
from app.core.kit.actors import Actor
from app.core.kit.errors import refusal
from app.core.kit.races import guarded_transaction
from app.core.settings import settings
from jevboard.errors import InputError

log = logging.getLogger(__name__)

HELD_FOR = timedelta(seconds=15)
# How long a job is left to the workers before a web process stands in for them.
LEFT_TO_WORKERS = timedelta(seconds=10)
MOST_LOST_TURNS = 5


class Interrupted(BaseException):
    """The turn is over: the process is stopping, or the job was cancelled or is another's. Handlers let it pass."""


@dataclass
class Work:
    """A job in the hands of its handler."""

    session: Session
    job: Job

    @property
    def actor(self) -> Actor:
        """Whoever started it. Their permission was checked then."""
        return Actor(self.job.author, Role.EDITOR, project_id=self.job.project_id)

    @property
    def file(self) -> Path:
        assert self.job.file
        return files.path_of(self.job.file)

    def save(self, cursor: dict[str, Any] | None = None, **progress: Any) -> None:
        """Commit the session together with changes to the cursor, and to `stage`, `done` and `total`.

        Nothing is committed unless the job is still ours. Call it every second or so, and commit in no other way.
        """
        if cursor:
            disk.require_room()
        if progress.get("stage", self.job.stage) != self.job.stage:
            progress = {"stage_at": now(), "done": 0} | progress
        self.commit(**progress, **({"cursor": self.job.cursor | cursor} if cursor else {}))
        if status.stopping.is_set():
            raise Interrupted

    def commit(self, **changes: Any) -> None:
        if not _change(self.session, self.job, Job.state == self.job.state, **changes):
            raise Interrupted
        self.session.commit()
        for name, value in changes.items():
            setattr(self.job, name, value)


Handler = Callable[[Session, Work], dict[str, Any] | None]
ClearUp = Callable[[Session, Work], object]
_HANDLERS: dict[JobKind, tuple[Handler, ClearUp | None]] = {}


def handler(kind: JobKind, clear_up: ClearUp | None = None) -> Callable[[Handler], Handler]:
    """Register how a kind of job is done. It may be called again, and must then go on from `work.job.cursor`.

    What it returns is the job's result, and is committed with whatever it wrote after its last `save`. If it raises,
    or the job is cancelled, `clear_up` removes what it saved; that too may be called again. Work that cannot be
    undone is its own `clear_up`, and counts as done if that gets past a fault of the server's.
    """

    def register(function: Handler) -> Handler:
        _HANDLERS[kind] = function, clear_up
        return function

    return register


def within_reach(job: Job) -> bool:
    """On Postgres, processes need not share a data folder."""
    return job.file is None or settings().sqlite_file is not None or files.path_of(job.file).exists()


def take_turn_if_room(job_id: int) -> None:
    """Take a turn unless this process is at as many jobs as its connections allow. The job is then offered again."""
    slots = _job_slots(budget().jobs)
    if slots.acquire(timeout=1):
        try:
            take_turn(job_id)
        finally:
            slots.release()


@cache
def _job_slots(most: int) -> Semaphore:
    return Semaphore(most)


def take_turn(job_id: int) -> None:
    """Work on the job, unless someone else is, until it ends or this process stops."""
    if (job := _claim(job_id)) is None:
        return
    handle, clear_up = _HANDLERS[job.kind]
    with _holding(job):
        if job.state == JobState.RUNNING:
            _attempt(job, handle)
        if job.finished_at:
            return
        with transaction() as session:
            stopping = _change(session, job, Job.state == JobState.STOPPING)
        if stopping:
            job.state = JobState.STOPPING
            with suppress(Interrupted), transaction() as session:
                work = Work(session, job)
                result = clear_up(session, work) if clear_up else None
                if clear_up == handle and job.error and job.error["status"] >= 500:
                    _end(work, JobState.DONE, result=result or {}, error=None)
                else:
                    _end(work, JobState.FAILED if job.error else JobState.CANCELLED)
    if job.finished_at is None:
        with transaction() as session:
            _change(session, job, holder=None, free_at=now(), lost_turns=Job.lost_turns - 1)


def _claim(job_id: int) -> Job | None:
    free = update(Job).where(Job.id == job_id, Job.state.in_(UNENDED), Job.free_at <= now())
    with transaction() as session:
        job = session.get(Job, job_id)
        if job is None or job.state not in UNENDED or job.free_at > now():
            return None
        if job.state != JobState.STOPPING and not within_reach(job):
            session.execute(free.values(free_at=min(job.free_at, now() - LEFT_TO_WORKERS)))
            return None
        ours = free.values(holder=uuid4().hex, free_at=now() + HELD_FOR, lost_turns=Job.lost_turns + 1)
        if session.scalar(ours.returning(Job.id)) is None:
            return None
        session.refresh(job)
        if job.state == JobState.QUEUED:
            job.state, job.stage_at = JobState.RUNNING, now()
        return job


def _attempt(job: Job, handle: Handler) -> None:
    try:
        if job.lost_turns > MOST_LOST_TURNS:
            raise refusal(500, f"This was interrupted {MOST_LOST_TURNS} times. The server's log may say why.")
        with suppress(Interrupted), guarded_transaction() as session:
            work = Work(session, job)
            _end(work, JobState.DONE, result=handle(session, work) or {})
        return
    except InputError as refused:
        error = refused
    except Exception as raised:
        error = _as_refusal(job, raised)
    with suppress(Interrupted), transaction() as session:
        Work(session, job).commit(state=JobState.STOPPING, error=stored_error(error))


def _as_refusal(job: Job, raised: Exception) -> InputError:
    if disk.is_full(raised):
        return disk.DiskFull()
    if isinstance(raised, OperationalError):
        raise raised  # The database is away or busy. The job is taken up again once its hold runs out.
    log.exception("Job %s (%s) failed", job.id, job.kind)
    return refusal(500, "Something went wrong on the server. Its log has the details.")


def _end(work: Work, state: JobState, **changes: Any) -> None:
    work.commit(state=state, finished_at=now(), holder=None, cursor={}, **changes)
    if (work.job.kind, state) != (JobKind.EXPORT, JobState.DONE):
        files.remove(work.job.file)


def _change(session: Session, job: Job, *conditions: ColumnElement[bool], **changes: Any) -> bool:
    """Whether the job was still ours to change. This also renews the hold."""
    ours = update(Job).where(Job.id == job.id, Job.holder == job.holder, *conditions)
    return session.scalar(ours.values({"free_at": now() + HELD_FOR} | changes).returning(Job.id)) is not None


@contextmanager
def _holding(job: Job) -> Iterator[None]:
    """Renew the hold for as long as this process lives, since some steps cannot be made short."""
    over = Event()

    def renew() -> None:
        while not over.wait(HELD_FOR.total_seconds() / 5):
            with suppress(DBAPIError), transaction() as session:
                _change(session, job, Job.state.in_(UNENDED))

    Thread(target=renew, name=f"holding job {job.id}", daemon=True).start()
    try:
        yield
    finally:
        over.set()
