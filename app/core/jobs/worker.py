"""The worker: it performs turns, and reconciles on a schedule."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from threading import Lock
from typing import Any
from uuid import uuid4

from dbos import DBOS, DBOSConfig, ScheduleInput
from dbos import error as dbos_error
from sqlalchemy.exc import IntegrityError

from app.core.db import sqlite_files
from app.core.db.connections import budget
from app.core.db.engine import transaction
from app.core.db.postgres import FROZEN_SECONDS
from app.core.db.tables.base import now
from app.core.jobs import queue, status
from app.core.jobs.registry import RECONCILERS, TASKS, Turn
from app.core.settings import settings

log = logging.getLogger(__name__)

_LIVE = ["ENQUEUED", "PENDING", "DELAYED"]
_HISTORY = timedelta(hours=1)

_lanes: dict[str, Lock] = {}


@DBOS.step(name="task")
def _task(name: str, subject: int, lane: str) -> None:
    """A turn that fails or is passed over is enqueued again by its reconciler, if it is still due."""
    # A turn that a restart picks up keeps its first deadline, so DBOS may free the lane while it is still at work.
    turn = _lanes.setdefault(lane, Lock())
    if not turn.acquire(blocking=False):
        return
    try:
        TASKS[name](subject)
    except Exception:
        log.exception("%s failed on %s", name, subject)
    finally:
        turn.release()


@DBOS.workflow(name=queue.WORKFLOW)
def _perform(name: str, subject: int, lane: str) -> None:
    _task(name, subject, lane)


@DBOS.step(name="reconcile once")
def _reconcile_once(prune: bool) -> None:
    for reconciler in RECONCILERS:
        try:
            _revive(list(reconciler()))
        except Exception:
            log.exception("%s.%s failed", reconciler.__module__, reconciler.__name__)
    # Last, so that a worker whose reconciling is stuck does not pass for alive.
    _beat()
    if prune:
        _prune()


@DBOS.workflow(name="reconcile")
def _reconcile(scheduled: datetime, _: Any) -> None:
    _reconcile_once(prune=scheduled.second == 0)


def _beat() -> None:
    # Two workers may both write the first beat; either will do.
    with suppress(IntegrityError), transaction() as session:
        status.beat(session)


def _revive(due: list[Turn]) -> None:
    if not due:
        return
    workflows = DBOS.list_workflows(status=_LIVE, queue_name=queue.QUEUE, load_input=False, load_output=False)
    live = {workflow.workflow_id.rpartition(":")[0] + ":" for workflow in workflows}
    for turn in due:
        if queue.turn_prefix(turn) not in live:
            with suppress(dbos_error.DBOSQueueDeduplicatedError), transaction() as session:
                queue.enqueue(session, turn, deduplicate=True)


def _prune() -> None:
    """Forget finished workflows, and reconciling that a dead worker left half done."""
    before = (now() - _HISTORY).isoformat()
    old = DBOS.list_workflows(end_time=before, limit=2000, load_input=False, load_output=False)
    DBOS.delete_workflows([w.workflow_id for w in old if w.status not in _LIVE or w.name != queue.WORKFLOW])


@contextmanager
def running() -> Iterator[None]:
    """Work in background threads for as long as the block lasts. At its end, calls in flight are awaited and stored."""
    with ExitStack() as stack:
        if file := settings().sqlite_file:
            # With one fixed id, a restart picks up its own interrupted work at once; so there must be only one.
            taken = f"Another worker is using {file}. SQLite allows one; Postgres allows more."
            stack.enter_context(sqlite_files.claimed(file, "worker", otherwise=taken))
        DBOS(config=_config("sqlite" if file else uuid4().hex))
        stack.callback(_stop)
        status.stopping.clear()
        DBOS.launch()
        DBOS.register_queue(queue.QUEUE, partition_concurrency=1, polling_interval_sec=0.2, on_conflict="always_update")
        DBOS.apply_schedules(
            [ScheduleInput(schedule_name="reconcile", workflow_fn=_reconcile, schedule="*/2 * * * * *")]
        )
        queue.waker = _wake
        _beat()
        yield


def _config(executor: str) -> DBOSConfig:
    return DBOSConfig(
        name=queue.APPLICATION,
        application_version=queue.APPLICATION_VERSION,
        executor_id=executor,
        system_database_url=queue.database_url(),
        sys_db_pool_size=budget().queue,
        sys_db_idle_transaction_timeout_sec=FROZEN_SECONDS,
        scheduler_polling_interval_sec=1.0,
        enable_otlp=False,
        log_level="WARNING",
    )


def _wake() -> None:
    with suppress(dbos_error.DBOSException):  # it has just been stopped
        DBOS.wake_queue(queue.QUEUE)


def _stop() -> None:
    queue.waker = None
    status.stopping.set()
    DBOS.destroy(workflow_completion_timeout_sec=int(settings().timeout) + 5)
