"""Doing a job. A turn works until the job ends or the turn is interrupted; the next goes on from the stored cursor."""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.accounts import Role
from app.core.db.tables.base import now
from app.core.db.tables.jobs import WORKING, Job, JobKind, JobState
from app.core.jobs import files, status
from app.core.jobs.fence import Interrupted
from app.core.jobs.queue import enqueue
from app.core.jobs.registry import GAVE_UP
from app.core.jobs.service import stored_error, turn_at
from app.core.kit import disk
from app.core.kit.actors import Actor
from app.core.kit.errors import refusal
from app.core.kit.races import guarded_transaction
from app.core.settings import settings
from jevboard.errors import InputError

log = logging.getLogger(__name__)

# On Postgres, workers need not share a data folder. One that lacks a job's file passes the job on, for this long.
# A job that has begun waits longer, since the machine that has its file may be restarting.
PASSED_ON_FOR = {JobState.QUEUED: timedelta(seconds=20), JobState.RUNNING: timedelta(hours=1)}
_FILE_OUT_OF_REACH = (
    "No worker can reach this job's file. Give each server and its worker the same JEVBOARD_DATA_DIR, "
    "or run `jevboard serve` without --no-worker."
)


@dataclass
class Work:
    """A job in the hands of its handler."""

    session: Session
    job: Job

    @property
    def actor(self) -> Actor:
        """Whoever started the job. Their permission was checked then."""
        return Actor(self.job.author, Role.EDITOR, project_id=self.job.project_id)

    @property
    def file(self) -> Path:
        assert self.job.file
        return files.path_of(self.job.file)

    def save(self, cursor: dict[str, Any] | None = None, **progress: Any) -> None:
        """Commit the session together with changes to the cursor, and to `stage`, `done` and `total`.

        Nothing is committed if the job was cancelled meanwhile. Call it every second or so, and commit in no other way.
        """
        if cursor:
            disk.require_room()
        if progress.get("stage", self.job.stage) != self.job.stage:
            progress = {"stage_at": now(), "done": 0} | progress
        self.commit(**progress, **({"cursor": self.job.cursor | cursor} if cursor else {}))
        if status.stopping.is_set():
            raise Interrupted

    def commit(self, **changes: Any) -> None:
        unchanged = update(Job).where(Job.id == self.job.id, Job.state == self.job.state)
        if self.session.scalar(unchanged.values({"state": self.job.state} | changes).returning(Job.id)) is None:
            raise Interrupted
        self.session.commit()
        for name, value in changes.items():
            setattr(self.job, name, value)


Handler = Callable[[Session, Work], dict[str, Any] | None]
ClearUp = Callable[[Session, Work], object]
HANDLERS: dict[JobKind, tuple[Handler, ClearUp | None]] = {}


def handler(kind: JobKind, clear_up: ClearUp | None = None) -> Callable[[Handler], Handler]:
    """Register how a kind of job is done. It may be called again, and must then go on from `work.job.cursor`.

    What it returns is the job's result, and is committed with whatever it wrote after its last `save`. If it raises,
    or the job is cancelled, `clear_up` removes what it saved; that too may be called again. Work that cannot be
    undone is its own `clear_up`, and counts as done if that gets past a fault of the server's.
    """

    def register(function: Handler) -> Handler:
        HANDLERS[kind] = function, clear_up
        return function

    return register


def take_turn(job_id: int) -> None:
    """Work on the job until it ends or the turn is interrupted. If it has failed or was cancelled, clear up."""
    with suppress(Interrupted):
        if job := _begin(job_id):
            _attempt(job)
        with transaction() as session:
            job = session.get(Job, job_id)
        if job and job.state == JobState.STOPPING:
            _clear_up(job)


def give_up(job_id: int) -> None:
    """Fail a job whose turns keep failing. Clearing up is never given up, but nobody waits for it any longer."""
    with transaction() as session:
        if not _fail(session, job_id, refusal(500, GAVE_UP)):
            session.execute(update(Job).where(Job.id == job_id, Job.state == JobState.STOPPING).values(stuck=True))


def _begin(job_id: int) -> Job | None:
    """Return the job, now running, if there is work on it that this process can do."""
    with transaction() as session:
        job = session.get(Job, job_id)
        if job is None or job.state not in WORKING:
            return None
        if job.file and not settings().sqlite_file and not files.path_of(job.file).exists():
            if now() - job.stage_at < PASSED_ON_FOR[job.state]:
                enqueue(session, replace(turn_at(job), delay=0.2))
            else:
                _fail(session, job_id, refusal(503, _FILE_OUT_OF_REACH))
            return None
        if job.state == JobState.QUEUED:
            Work(session, job).commit(state=JobState.RUNNING, stage_at=now())
        return job


def _attempt(job: Job) -> None:
    handle, _ = HANDLERS[job.kind]
    try:
        with suppress(Interrupted), guarded_transaction() as session:
            work = Work(session, job)
            _end(work, JobState.DONE, result=handle(session, work) or {})
        return
    except InputError as refused:
        error = refused
    except Exception as raised:
        error = _as_refusal(job, raised)
    with transaction() as session:
        _fail(session, job.id, error)


def _as_refusal(job: Job, raised: Exception) -> InputError:
    if disk.is_full(raised):
        return disk.DiskFull()
    if isinstance(raised, OperationalError):
        raise raised  # The database is away or busy, so the job gets another turn.
    log.exception("Job %s (%s) failed", job.id, job.kind)
    return refusal(500, "Something went wrong on the server. Its log has the details.")


def _fail(session: Session, job_id: int, error: InputError) -> bool:
    """Store the error and start clearing up. Return whether the job was still working."""
    working = update(Job).where(Job.id == job_id, Job.state.in_(WORKING))
    stopped = working.values(state=JobState.STOPPING, error=stored_error(error))
    return session.scalar(stopped.returning(Job.id)) is not None


def _clear_up(job: Job) -> None:
    gc.collect()  # The failure's traceback is in a cycle, which holds the handler's temporary files and their room.
    handle, clear_up = HANDLERS[job.kind]
    with transaction() as session:
        work = Work(session, job)
        result = clear_up(session, work) if clear_up else None
        if clear_up == handle and job.error and job.error["status"] >= 500:
            _end(work, JobState.DONE, result=result or {}, error=None)
        else:
            _end(work, JobState.FAILED if job.error else JobState.CANCELLED)


def _end(work: Work, state: JobState, **changes: Any) -> None:
    work.commit(state=state, finished_at=now(), cursor={}, **changes)
    if (work.job.kind, state) != (JobKind.EXPORT, JobState.DONE):
        files.remove(work.job.file)
