"""What answers a failed check: a pass on newer evidence, from the same watch."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from app.db.tables.monitors import UNRESOLVED, Alert, Check, Monitor, Watch
from jevboard.evals.drift import FALLEN, STANDING, CheckStatus

UNANSWERED = (Check.status == CheckStatus.FAILED) & Check.error.is_(None) & Check.cleared_by.is_(None)


def suspect_gates(session: Session, project_id: int, revision: int, monitor_id: int | None) -> set[str]:
    """Those that this watch saw fall. It cannot pass again without judging them."""
    alerted = select(Alert.revision).where(Alert.project_id == project_id, UNRESOLVED)
    failures = select(Check).filter_by(project_id=project_id, monitor_id=monitor_id).where(UNANSWERED)
    bearing = or_(Check.revision == revision, Check.revision.in_(alerted))
    return {name for failure in session.scalars(failures.where(bearing)) for name in _fallen(failure)}


def clear_failures(session: Session, passed: Check, alerts: Collection[Alert]) -> list[Alert]:
    """Mark the failures that a pass answers. Gives those of the alerts that then have none left.

    A revision's failures are not cleared by its successor's passes, so it is still failing if it is served again.
    """
    of_project = select(Check).filter_by(project_id=passed.project_id)
    monitors = select(Monitor.id).where(Monitor.project_id == passed.project_id, Monitor.channel.in_(passed.channels))
    watching = set(session.scalars(monitors))

    def failures_of(revision: int | None) -> list[Check]:
        return list(session.scalars(of_project.filter_by(revision=revision).where(UNANSWERED)))

    for failure in failures_of(passed.revision):
        if _answers(passed, failure, watching):
            failure.cleared_by = passed.id
    if not alerts or failures_of(passed.revision):
        return []
    latest = of_project.filter_by(revision=passed.revision, status=CheckStatus.OK).with_only_columns(func.max(Check.id))
    passes = session.scalars(of_project.where(Check.id.in_(latest.group_by(Check.monitor_id)))).all()
    return [
        alert
        for alert in alerts
        if all(any(_answers(each, failure, watching) for each in passes) for failure in failures_of(alert.revision))
    ]


def _answers(passed: Check, failure: Check, watching: set[int]) -> bool:
    judged = all(gate["status"] in STANDING for gate in passed.gates if gate["name"] in _fallen(failure))
    if failure.rule == "running" and passed.revision == failure.revision:
        # The evidence is the revision's, whoever gathered it, and only more of it can outweigh it.
        return judged and passed.rule == "running" and passed.id > failure.id
    if not (judged and passed.as_published and _age(passed) > _age(failure)):
        return False
    # A failure under another model or wording was an experiment, which any newer pass answers.
    return not failure.as_published or (_same_watch(passed, failure, watching) and _rows_bear_on(passed, failure))


def _age(check: Check) -> tuple[datetime, int]:
    """The same answers with corrected labels are a later run."""
    return check.asked_at, check.run_id or 0


def _same_watch(passed: Check, failure: Check, watching: set[int]) -> bool:
    """Any watch stands in for one that will not look again."""
    if failure.watch == Watch.HAND:
        return passed.watch == Watch.HAND or passed.revision != failure.revision
    return passed.monitor_id == failure.monitor_id or failure.monitor_id not in watching


def _rows_bear_on(passed: Check, failure: Check) -> bool:
    """Older rows, and those that the gates were picked on, say nothing of what failed on later ones."""
    if passed.revision != failure.revision:
        # A monitor of all rows has no others, once gates have been picked on its dataset.
        return passed.watch == Watch.MONITOR or not passed.same_rows
    older = passed.rows_at and failure.rows_at and passed.rows_at < failure.rows_at
    return not older and (failure.same_rows or not passed.same_rows)


def _fallen(failure: Check) -> set[str]:
    return {gate["name"] for gate in failure.gates if gate["status"] in FALLEN}
