"""Monitors in the background."""

import logging
from collections.abc import Callable

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.monitors import UNDER_WAY, Monitor
from app.core.jobs.registry import GAVE_UP, Turn, reconciler, task
from app.monitoring.monitors import ticks

log = logging.getLogger(__name__)

_START, _JUDGE = "monitors.start", "monitors.judge"


@reconciler
def due_ticks() -> list[Turn]:
    with transaction() as session:
        ticks.claim_due(session)
        due = {_START: ticks.to_start(session), _JUDGE: ticks.to_judge(session)}
    return [Turn(name, each, f"monitor:{each}") for name, ids in due.items() for each in ids]


def give_up(monitor_id: int, error: str = GAVE_UP) -> None:
    """End the tick that is under way as a failed check, with an alert."""
    with transaction() as session:
        monitor = session.get(Monitor, monitor_id)
        if monitor and (tick := ticks.newest_tick(session, monitor, UNDER_WAY)):
            ticks.give_up(session, monitor, tick, error)


@task(_START, give_up)
def start(monitor_id: int) -> None:
    _take(ticks.start_claimed, monitor_id)


@task(_JUDGE, give_up)
def judge(monitor_id: int) -> None:
    _take(ticks.judge, monitor_id)


def _take(step: Callable[[Session, Monitor], object], monitor_id: int) -> None:
    """Take one step. It is tried again if the database was away; any other fault ends the tick at once."""
    try:
        with transaction() as session:
            if monitor := session.get(Monitor, monitor_id):
                step(session, monitor)
    except OperationalError:
        raise
    except Exception:
        log.exception("Monitor %s failed", monitor_id)
        give_up(monitor_id, "Something went wrong on the server. Its log has the details.")
