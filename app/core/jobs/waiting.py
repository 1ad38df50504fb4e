"""A web process and its jobs: it waits for them, and stands in when no worker takes one."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread

from fastapi import Request, Response
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.jobs import UNENDED, Job, JobState
from app.core.jobs import status, tasks
from app.core.jobs.service import failure_of
from app.core.jobs.turns import LEFT_TO_WORKERS, take_turn_if_room, within_reach
from app.core.kit import disk
from app.core.kit.errors import NotFound
from app.core.kit.races import guarded_transaction
from jevboard.errors import InputError

log = logging.getLogger(__name__)

# Below these, doing the work takes less time than handing it to a worker.
SMALL_BYTES = 256 * 2**10
SMALL_ROWS = 2000

_stand_ins = ThreadPoolExecutor(16, "standing in")


class WhenDone(Response):
    """Answers once the job has ended. Until then it holds no thread and no connection.

    `then` makes the answer, in a session of its own. If the job failed, `refused` makes it, or else the refusal is
    raised. A `small` job is done in this process, at once.
    """

    def __init__(
        self,
        job: Job,
        then: Callable[[Session, Job], Response],
        refused: Callable[[Session, InputError], Response] | None = None,
        *,
        small: bool = False,
    ) -> None:
        super().__init__()
        self.job_id, self.then, self.refused, self.small = job.id, then, refused, small

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        job = await ended(self.job_id, small=self.small)
        response = await run_in_threadpool(self._answer, Request(scope), job)
        await response(scope, receive, send)

    def _answer(self, request: Request, job: Job) -> Response:
        with guarded_transaction() as session:
            request.state.session = session
            if (error := failure_of(job)) is None:
                return self.then(session, job)
            if self.refused is None:
                raise error
            return self.refused(session, error)


async def ended(job_id: int, *, small: bool = False) -> Job:
    """The job, once it is done, or has failed and been cleared up after."""
    async for job in watching(job_id, small=small):
        last = job
    return last


async def watching(job_id: int, *, small: bool = False) -> AsyncIterator[Job]:
    """The job as it stands, again and again until it has ended."""
    pause, turn = 0.02, None
    while True:
        job, turn = await run_in_threadpool(_look, job_id, small, turn)
        yield job
        # One whose clearing up keeps failing is not waited for.
        if job.state not in UNENDED or (job.state == JobState.STOPPING and job.lost_turns > 2):
            return
        await (asyncio.wait([asyncio.wrap_future(turn)], timeout=0.25) if turn else asyncio.sleep(pause))
        pause = min(pause * 1.05, 0.1)


def _look(job_id: int, small: bool, turn: Future[None] | None) -> tuple[Job, Future[None] | None]:
    under_way = turn is not None and not turn.done()
    with transaction() as session:
        if (job := session.get(Job, job_id)) is None:
            raise NotFound("What this was for has been deleted.")
        return job, turn if under_way else _stand_in(session, job, small)


def _stand_in(session: Session, job: Job, small: bool = False) -> Future[None] | None:
    if job.state not in UNENDED or job.free_at > now() or status.stopping.is_set():
        return None
    if job.state != JobState.STOPPING and not within_reach(job):
        return None
    if small or job.free_at <= now() - LEFT_TO_WORKERS or not status.worker_alive(session):
        return _stand_ins.submit(_take_turn, job.id)
    return None


def _take_turn(job_id: int) -> None:
    try:
        take_turn_if_room(job_id)
    except Exception:
        log.exception("A turn at job %s failed", job_id)


@contextmanager
def standing_by() -> Iterator[None]:
    """For as long as a web process serves: the jobs that nobody waits for are done even with no worker anywhere."""

    def watch() -> None:
        while not status.stopping.wait(1):
            with suppress(OSError):
                disk.keep_reserve()
            with suppress(SQLAlchemyError, OSError), transaction() as session:
                for job in tasks.reconcile(session):
                    _stand_in(session, job)

    status.stopping.clear()
    Thread(target=watch, name="standing by", daemon=True).start()
    try:
        yield
    finally:
        status.stopping.set()
