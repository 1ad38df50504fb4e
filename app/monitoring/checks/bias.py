"""Telling rows that were labeled because they were escalated from a sample of the traffic."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import DailyTraffic
from app.core.db.tables.thresholds import Revision
from app.core.kit.wording import percent
from jevboard.evals import drift
from jevboard.evals.applying import Reason, leading_gates
from jevboard.evals.evidence import labeled_for
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.traffic import unlike_traffic
from jevboard.evals.versions import is_another_version

_SAME_DAYS = timedelta(days=7)  # before the rows were added, since labels take time


def bias_of(
    session: Session, revision: Revision, rows: Outcomes, result: drift.Check, versions: list[str], rows_at: datetime
) -> str | None:
    """Say why the rows cannot judge the revision, if the same version's decisions show that they are no sample."""
    days = select(DailyTraffic).filter_by(project_id=revision.project_id, revision=revision.number)
    days = days.where(DailyTraffic.day.between((rows_at - _SAME_DAYS).date(), rows_at.date()))
    # The rows are compared by what the gate makes of them, so the decisions are too, whatever the service did.
    reasons: Counter[str] = Counter()
    for day in session.scalars(days):
        if not is_another_version(day.model, versions):
            reasons.update(day.counts["reasons"])
    passed = reasons[Reason.CONFIDENT]
    answered = reasons.total() - sum(reasons[each] for each in (Reason.UNANSWERED, Reason.MODEL_CHANGED, Reason.PAUSED))
    gates = leading_gates(revision.document)
    counts = [(each.covered, each.now.n) for each in result.gates if each.name in {gate.name for gate in gates}]
    if gates and gates[0].by and any(labeled for _, labeled in counts):  # the decisions are counted over all groups
        counts = [(sum(covered for covered, _ in counts), int(labeled_for(rows, replace(gates[0], by=None)).sum()))]
    for covered, labeled in counts if result.as_published and not result.same_rows else ():
        if unlike_traffic(covered, labeled, passed, answered):
            return (
                f"These rows are no sample of the traffic: the gate handles {percent(covered / labeled)} of them, and "
                f"{percent(passed / answered)} of the same days' {answered:,} decisions. Labels of escalated rows say "
                "nothing of those that were handled, so draw an audit instead."
            )
    return None
