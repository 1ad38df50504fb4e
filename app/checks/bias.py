"""Telling rows that were labeled because they were escalated from a sample of the traffic."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.decisions import Day
from app.db.tables.thresholds import Revision
from app.kit.wording import percent
from jevboard.evals import drift
from jevboard.evals.applying import Reason, leading_gates
from jevboard.evals.traffic import unlike_traffic

_SAME_DAYS = timedelta(days=7)  # before the rows were added, since labels take time


def bias_of(
    session: Session, revision: Revision, result: drift.Check, versions: list[str], rows_at: datetime
) -> str | None:
    """Why the rows cannot judge the revision, if its decisions show that. Another version's show nothing."""
    days = select(Day).filter_by(project_id=revision.project_id, revision=revision.number)
    days = days.where(Day.day.between((rows_at - _SAME_DAYS).date(), rows_at.date()))
    acted = answered = 0
    for day in session.scalars(days.where(Day.model.in_(["", *versions])) if versions else days):
        acted += day.acted
        answered += day.decisions - day.counts["reasons"].get(Reason.UNANSWERED, 0)
    leading = {gate.name for gate in leading_gates(revision.document)}
    for gate in result.gates if result.as_published and not result.same_rows else ():
        if gate.name in leading and unlike_traffic(gate.covered, gate.now.n, acted, answered):
            return (
                f"These rows are no sample of the traffic: the gate covers {percent(gate.coverage)} of them, and "
                f"{percent(acted / answered)} of the same days' {answered:,} decisions. Labels of escalated rows say "
                "nothing of those that were acted on, so draw an audit instead."
            )
    return None
