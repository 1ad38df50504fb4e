"""Monitors in the background."""

import logging
from collections.abc import Callable

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.monitors import UNDER_WAY, Monitor
from app.core.jobs.registry import Turn, reconciler, task
from app.monitoring.monitors import ticks

log = logging.getLogger(__name__)

_START, _JUDGE = "monitors.start", "monitors.judge"
_TIMEOUT = 120


@reconciler
def due_ticks() -> list[Turn]:
    with transaction() as session:
        ticks.claim_due(session)
        due = {_START: ticks.to_start(session), _JUDGE: ticks.to_judge(session)}
    return [Turn(name, each, f"monitor:{each}", _TIMEOUT) for name, ids in due.items() for each in ids]


@task(_START)
def start(monitor_id: int) -> None:
    _take(ticks.start_claimed, monitor_id)


@task(_JUDGE)
def judge(monitor_id: int) -> None:
    _take(ticks.judge, monitor_id)


def _take(step: Callable[[Session, Monitor], object], monitor_id: int) -> None:
    """A database that is away is waited for. Any other fault would come back for ever in silence, so it is an alert."""
    with transaction() as session:
        if (monitor := session.get(Monitor, monitor_id)) is None:
            return
        try:
            step(session, monitor)
            session.commit()
        except OperationalError:
            raise
        except Exception:
            log.exception("Monitor %s failed", monitor_id)
            session.rollback()
            monitor = session.get(Monitor, monitor_id)
            if monitor and (tick := ticks.newest_tick(session, monitor, UNDER_WAY)):
                ticks.give_up(session, monitor, tick, "Something went wrong on the server. Its log has the details.")
