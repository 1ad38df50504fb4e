"""Telling rows that were labeled because they were escalated from a sample of the traffic."""

from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import Day
from app.core.db.tables.thresholds import Revision
from app.core.kit.wording import percent
from jevboard.evals import drift
from jevboard.evals.applying import Reason, leading_gates
from jevboard.evals.traffic import unlike_traffic
from jevboard.evals.versions import is_another_version

_SAME_DAYS = timedelta(days=7)  # before the rows were added, since labels take time


def bias_of(
    session: Session, revision: Revision, result: drift.Check, versions: list[str], rows_at: datetime
) -> str | None:
    """Why the rows cannot judge the revision, if its decisions show that. Another version's show nothing."""
    days = select(Day).filter_by(project_id=revision.project_id, revision=revision.number)
    days = days.where(Day.day.between((rows_at - _SAME_DAYS).date(), rows_at.date()))
    # The rows are compared by what the gate makes of them, so the decisions are too, whatever the service did.
    reasons: Counter[str] = Counter()
    for day in session.scalars(days):
        if not is_another_version(day.model, versions):
            reasons.update(day.counts["reasons"])
    passed = reasons[Reason.CONFIDENT]
    answered = reasons.total() - reasons[Reason.UNANSWERED] - reasons[Reason.MODEL_CHANGED]
    leading = {gate.name for gate in leading_gates(revision.document)}
    for gate in result.gates if result.as_published and not result.same_rows else ():
        if gate.name in leading and unlike_traffic(gate.covered, gate.now.n, passed, answered):
            return (
                f"These rows are no sample of the traffic: the gate covers {percent(gate.coverage)} of them, and "
                f"{percent(passed / answered)} of the same days' {answered:,} decisions. Labels of escalated rows say "
                "nothing of those that were acted on, so draw an audit instead."
            )
    return None
