"""Monitors and model changes as lists and a project's home show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.monitors import Check, Monitor
from app.core.db.tables.runs import UNFINISHED, Run, RunKind, RunStatus
from app.core.kit.schedules import in_words
from app.monitoring.alerts.model_changes import Moved
from app.monitoring.monitors.planning import Standing, standings_of
from jevboard.evals.usage import cost_of


@dataclass(frozen=True)
class MonitorSummary:
    monitor: Monitor
    standing: Standing
    schedule: str | None
    last_check: Check | None


def summaries_of(session: Session, monitors: Sequence[Monitor]) -> list[MonitorSummary]:
    of_these = Check.monitor_id.in_([monitor.id for monitor in monitors])
    latest = select(func.max(Check.id)).where(of_these).group_by(Check.monitor_id)
    checks = {check.monitor_id: check for check in session.scalars(select(Check).where(Check.id.in_(latest)))}
    standings = zip(monitors, standings_of(session, monitors), strict=True)
    return [MonitorSummary(each, standing, in_words(each.cron), checks.get(each.id)) for each, standing in standings]


def spent_lately(session: Session, monitor: Monitor) -> float:
    """Add up the dollars of the last 30 days, from the ticks whose runs still exist."""
    lately = select(Check.run_id).where(Check.monitor_id == monitor.id, Check.created_at > now() - timedelta(days=30))
    paid = session.execute(select(Run.input_tokens, Run.price).where(Run.id.in_(lately)))
    return sum(cost_of(tokens, price) for tokens, price in paid)


@dataclass(frozen=True)
class Remedy:
    """`rerun` is the publishing run's rows on the new version, once someone has asked for it."""

    moved: Moved
    can_rerun: bool
    rerun: Run | None


def remedy_of(session: Session, moved: Moved) -> Remedy:
    source = session.get(Run, moved.run_id) if moved.run_id else None
    if source is None or source.dataset_version_id is None:
        return Remedy(moved, False, None)
    repeats = select(Run).filter_by(source_id=source.id, kind=RunKind.ASK, model=source.model).order_by(Run.id.desc())
    on_new_version = (
        run
        for run in session.scalars(repeats.filter_by(question_set_id=source.question_set_id).limit(20)).all()
        if run.status in UNFINISHED or (run.status == RunStatus.DONE and run.answered_by == [moved.after])
    )
    return Remedy(moved, True, next(on_new_version, None))
