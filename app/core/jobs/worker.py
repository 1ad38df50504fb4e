"""The worker. It performs turns, and every two seconds it reconciles.

Reconciling is the same for every kind of work. It cancels the turns of dead workers, enqueues each turn that is due
and is neither waiting nor running, and has a task give up on a record whose turns keep failing.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile
from threading import Event, Thread
from typing import Any

from dbos import DBOS, DBOSConfig, ScheduleInput, WorkflowStatus
from dbos import error as dbos_error
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from app.core.db import sqlite_files
from app.core.db.connections import budget
from app.core.db.engine import transaction
from app.core.db.postgres import FROZEN_SECONDS
from app.core.db.tables.base import now
from app.core.db.tables.jobs import RECONCILING
from app.core.jobs import queue, status
from app.core.jobs.fence import Interrupted, fenced
from app.core.jobs.registry import MOST_FAILED_TURNS, RECONCILERS, TASKS, Turn
from app.core.kit import disk
from app.core.settings import settings

log = logging.getLogger(__name__)

_LIVE = ["ENQUEUED", "PENDING", "DELAYED"]
_HISTORY = timedelta(hours=1)
_BEAT_SECONDS = 1.0
_RETRY_SECONDS = 2.0  # added to the wait before a turn by each failure after the first


@DBOS.step(name="task")
def _task(name: str, subject: int, give_up: bool) -> bool:
    """Take one turn, and return whether it ended without an error. DBOS would store the error, with any text in it."""
    try:
        with suppress(Interrupted), fenced(DBOS.workflow_id):
            (TASKS[name].give_up if give_up else TASKS[name].work)(subject)
    except Exception:
        log.exception("%s failed on %s", name, subject)
        return False
    return True


@DBOS.workflow(name=queue.WORKFLOW)
def _perform(name: str, subject: int, give_up: bool) -> bool:
    return _task(name, subject, give_up)


@DBOS.step(name="reconcile once")
def _reconcile_once(prune: bool) -> None:
    _cancel_abandoned_turns()
    for reconciler in RECONCILERS:
        try:
            _enqueue_missing(list(reconciler()))
        except Exception:
            log.exception("%s.%s failed", reconciler.__module__, reconciler.__name__)
    # Last, so that a worker whose reconciling is stuck does not pass for alive.
    _beat(RECONCILING)
    if prune:
        _prune()


@DBOS.workflow(name="reconcile")
def _reconcile(scheduled: datetime, _: Any) -> None:
    _reconcile_once(prune=scheduled.second == 0)


def _live_turns() -> list[WorkflowStatus]:
    return DBOS.list_workflows(status=_LIVE, queue_name=queue.QUEUE, load_input=False, load_output=False)


def _cancel_abandoned_turns() -> None:
    """Free the lanes of dead workers' turns, and of turns that another release enqueued."""
    turns = _live_turns()  # First, since a worker beats before it takes a turn.
    with transaction() as session:
        living = {DBOS.executor_id, *map(str, status.living_workers(session))}
    for turn in turns:
        orphaned = turn.status == "PENDING" and turn.executor_id not in living
        if orphaned or turn.app_version != queue.APPLICATION_VERSION:
            log.warning("The worker of %s is gone, so that turn is taken over.", turn.workflow_id.rpartition(":")[0])
            DBOS.cancel_workflow(turn.workflow_id)


def _enqueue_missing(due: list[Turn]) -> None:
    live = {turn.workflow_id.rpartition(":")[0] + ":" for turn in _live_turns()} if due else set()
    for turn in due:
        if queue.turn_prefix(turn) in live:
            continue
        failures = _failures_in_a_row(turn)
        later = replace(turn, delay=max(failures - 1, 0) * _RETRY_SECONDS)
        with suppress(dbos_error.DBOSQueueDeduplicatedError), transaction() as session:
            queue.enqueue(session, later, deduplicate=True, give_up=failures >= MOST_FAILED_TURNS)


def _failures_in_a_row(turn: Turn) -> int:
    """Count this task's latest turns on this record that raised, or were cancelled because their worker died."""
    latest = DBOS.list_workflows(
        workflow_id_prefix=queue.turn_prefix(turn), sort_desc=True, limit=MOST_FAILED_TURNS, load_input=False
    )
    return len(list(takewhile(lambda each: each.status == "CANCELLED" or each.output is False, latest)))


def _prune() -> None:
    """Forget finished workflows, reconciling that a dead worker left half done, and dead workers."""
    before = (now() - _HISTORY).isoformat()
    old = DBOS.list_workflows(end_time=before, limit=2000, load_input=False, load_output=False)
    DBOS.delete_workflows([w.workflow_id for w in old if w.status not in _LIVE or w.name != queue.WORKFLOW])
    with transaction() as session:
        status.forget_workers(session, silent_for=_HISTORY)


def _beat(heartbeat_id: int) -> None:
    # Two workers may both write the first beat of reconciling; either will do.
    with suppress(IntegrityError), transaction() as session:
        status.beat(session, heartbeat_id)


@contextmanager
def _beating() -> Iterator[int]:
    """Give this worker an id, and show that it is alive for as long as the block lasts."""
    worker_id, over = RECONCILING + 1 + secrets.randbelow(2**31 - 2), Event()

    def keep_beating() -> None:
        while not over.wait(_BEAT_SECONDS):
            with suppress(SQLAlchemyError, OSError):
                _beat(worker_id)
                disk.keep_reserve()

    _beat(worker_id)
    Thread(target=keep_beating, name="heartbeat", daemon=True).start()
    try:
        yield worker_id
    finally:
        over.set()


@contextmanager
def running() -> Iterator[None]:
    """Work in background threads for as long as the block lasts. At its end, calls in flight are awaited and stored."""
    with ExitStack() as stack:
        if file := settings().sqlite_file:
            taken = f"Another worker is using {file}. SQLite allows one; Postgres allows more."
            stack.enter_context(sqlite_files.claimed(file, "worker", otherwise=taken))
            # The claim proves that every earlier worker is dead, so their turns need not wait.
            with transaction() as session:
                status.forget_workers(session)
        DBOS(config=_config(str(stack.enter_context(_beating()))))
        stack.callback(_stop)
        status.stopping.clear()
        DBOS.launch()
        DBOS.register_queue(queue.QUEUE, partition_concurrency=1, polling_interval_sec=0.1, on_conflict="always_update")
        DBOS.apply_schedules(
            [ScheduleInput(schedule_name="reconcile", workflow_fn=_reconcile, schedule="*/2 * * * * *")]
        )
        queue.waker = _wake
        _beat(RECONCILING)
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
