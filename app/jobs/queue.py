"""Enqueueing, from any process."""

from collections.abc import Callable
from functools import cache
from uuid import uuid4

from dbos import DBOS, DBOSClient, EnqueueOptions
from sqlalchemy import Engine, event
from sqlalchemy.orm import Session

from app.db.engine import engine
from app.jobs.registry import Job
from app.settings import settings

APPLICATION = "jevboard"
# DBOS strands waiting work when this changes, as by default it does with the code.
APPLICATION_VERSION = "1"
QUEUE = "jobs"
WORKFLOW = "perform"

# Tells this process's own worker, or its child, to look at the queue now and not at its next poll.
waker: Callable[[], None] | None = None


def database_url() -> str:
    return settings().database.render_as_string(hide_password=False)


def prepare() -> None:
    """Create or upgrade DBOS's own tables."""
    DBOS.migrate(database_url())


def job_prefix(job: Job) -> str:
    """What the workflow ids of every turn of this task on this record start with."""
    return f"{job.task}:{job.subject}{f'.{job.attempt}' if job.attempt else ''}:"


def enqueue(session: Session, job: Job, *, deduplicate: bool = False) -> None:
    """The job exists if and only if the session commits."""
    options = EnqueueOptions(
        workflow_name=WORKFLOW,
        queue_name=QUEUE,
        workflow_id=job_prefix(job) + uuid4().hex,
        app_version=APPLICATION_VERSION,
        queue_partition_key=job.lane,
        workflow_timeout=job.timeout,
    )
    if job.delay > 0:
        options["delay_seconds"] = job.delay
    if deduplicate:
        options["deduplication_id"] = job_prefix(job)
    session.flush()
    _client(engine()).enqueue_in_transaction(session, options, job.task, job.subject, job.lane)
    event.listen(session, "after_commit", lambda _: wake(), once=True)


def wake() -> None:
    if wake_worker := waker:
        wake_worker()


@cache
def _client(shared: Engine) -> DBOSClient:
    return DBOSClient(system_database_engine=shared, application_name=APPLICATION, lazy=True)
