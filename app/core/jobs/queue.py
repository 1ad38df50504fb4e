"""Enqueueing, from any process. DBOS is slow to import, so it is imported on first use."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING
from uuid import uuid4

from sqlalchemy import Engine, event
from sqlalchemy.orm import Session

from app.core.db.engine import engine
from app.core.jobs.registry import Turn
from app.core.settings import settings

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

APPLICATION = "jevboard"
# Change this only with the workflow's arguments or the lanes. Turns of another version are cancelled and made anew.
APPLICATION_VERSION = "2"
QUEUE = "jobs"
WORKFLOW = "perform"

# Tells this process's own worker, or its child, to look at the queue now and not at its next poll.
waker: Callable[[], None] | None = None


def database_url() -> str:
    return settings().database.render_as_string(hide_password=False)


def prepare() -> None:
    """Create or upgrade DBOS's own tables."""
    from dbos import DBOS

    DBOS.migrate(database_url())


def turn_prefix(turn: Turn) -> str:
    """Return what the workflow id of every turn of this task on this record starts with."""
    return f"{turn.task}:{turn.subject}:"


def enqueue(session: Session, turn: Turn, *, deduplicate: bool = False, give_up: bool = False) -> None:
    """Enqueue a turn, which exists if and only if the session commits."""
    options: EnqueueOptions = {
        "workflow_name": WORKFLOW,
        "queue_name": QUEUE,
        "workflow_id": turn_prefix(turn) + uuid4().hex,
        "app_version": APPLICATION_VERSION,
        "queue_partition_key": turn.lane,
    }
    if turn.delay > 0:
        options["delay_seconds"] = turn.delay
    if deduplicate:
        options["deduplication_id"] = turn_prefix(turn)
    session.flush()
    _client(engine()).enqueue_in_transaction(session, options, turn.task, turn.subject, give_up)
    event.listen(session, "after_commit", lambda _: wake(), once=True)


def wake() -> None:
    if wake_worker := waker:
        wake_worker()


@cache
def _client(shared: Engine) -> "DBOSClient":
    from dbos import DBOSClient

    return DBOSClient(system_database_engine=shared, application_name=APPLICATION, lazy=True)
