"""Waiting for a job in a request. The worker does the job; the web process only watches its record."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from datetime import timedelta

from fastapi import Request, Response
from sqlalchemy.orm import Session, object_session
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from app.core.db.engine import transaction
from app.core.db.tables.jobs import SILENCE, UNENDED, Job
from app.core.jobs import files, queue, status
from app.core.jobs.service import failure_of
from app.core.kit.errors import NotFound, Refusal
from app.core.kit.races import guarded_transaction
from jevboard.errors import InputError

# Below these, a job ends so soon that a page waits for it instead of showing its progress.
SMALL_BYTES = 256 * 2**10
SMALL_ROWS = 2000
# How long a request goes on waiting for a worker to come back.
PATIENCE = timedelta(seconds=60)


class NoWorker(Refusal):
    status = 503

    def __init__(self, consequence: str = "this cannot be done") -> None:
        super().__init__(
            f"No worker is alive, so {consequence}. Start `jevboard worker`, or serve without --no-worker."
        )


def has_worker(session: Session) -> bool:
    """Say whether a job would be taken. A server's own worker counts while it is being started again."""
    return queue.waker is not None or status.silence(session) < SILENCE


def require_worker(session: Session, job: Job | None = None) -> None:
    """Refuse the request if there is no worker. That rolls back the `job` that it has just started."""
    if not has_worker(session):
        files.remove(job.file if job else None)
        raise NoWorker


class WhenDone(Response):
    """Answers once the job has ended. Until then it holds no thread and no connection.

    `then` makes the answer, in a session of its own. If the job failed, `refused` makes it, or else the refusal is
    raised. With no worker alive, making one raises NoWorker.
    """

    def __init__(
        self,
        job: Job,
        then: Callable[[Session, Job], Response],
        refused: Callable[[Session, InputError], Response] | None = None,
    ) -> None:
        super().__init__()
        if session := object_session(job):
            require_worker(session, job)
        self.job_id, self.then, self.refused = job.id, then, refused

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        job = await ended(self.job_id)
        response = await run_in_threadpool(self._answer, Request(scope), job)
        await response(scope, receive, send)

    def _answer(self, request: Request, job: Job) -> Response:
        with guarded_transaction() as session:
            request.state.session = session
            if (error := failure_of(job)) is None:
                return self.then(session, job)
            files.remove(job.file)  # The worker may not share this folder.
            if self.refused is None:
                raise error
            return self.refused(session, error)


async def ended(job_id: int) -> Job:
    """Return the job once it is done, or has failed and been cleared up after."""
    async for job in poll_job(job_id):
        last = job
    return last


async def poll_job(job_id: int) -> AsyncIterator[Job]:
    """Yield the job as it stands, again and again until it has ended."""
    began = time.monotonic()
    while True:
        yield (job := await run_in_threadpool(look_at, job_id))
        if job.state not in UNENDED or job.stuck:
            return
        waited = time.monotonic() - began
        if waited > PATIENCE.total_seconds():
            await run_in_threadpool(_require_worker_lately, job_id)
        await asyncio.sleep(min(0.01 + waited / 20, 0.1))


def look_at(job_id: int) -> Job:
    with transaction() as session:
        if (job := session.get(Job, job_id)) is None:
            raise NotFound("What this was for has been deleted.")
        return job


def _require_worker_lately(job_id: int) -> None:
    with transaction() as session:
        if status.silence(session) > PATIENCE:
            raise NoWorker(f"job {job_id} has to wait for one")
