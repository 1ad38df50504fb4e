"""Keeping a failure's wrong rows in the count after their labels are cleared, or the rows are removed.

Otherwise the same rows would pass without anything having improved. The running rule needs none of this, since its
evidence keeps each mark.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Check
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.core.kit.wording import count
from app.monitoring.alerts.clearing import uncleared_failures
from app.runs.asking.columns import outcomes_of, with_groups
from jevboard.evals.arrays import unsigned
from jevboard.evals.contract import grouped_by
from jevboard.evals.drift_rules import GateCounts, Side
from jevboard.evals.evidence import RIGHT, WRONG, labeled_for, mark_rows
from jevboard.evals.outcomes import Outcomes

_FAILURES_READ = 3


def with_withdrawn(
    session: Session, revision: Revision, outcomes: Outcomes, counts: list[GateCounts]
) -> tuple[list[GateCounts], list[str]]:
    """Add the wrong rows of standing failures that these rows, which are mostly the same, no longer have a label for.

    It returns the new counts, and a warning if any changed.
    """
    failures = uncleared_failures(revision.project_id, revision.number).filter_by(as_published=True, audited=None)
    runs = failures.join(Run, Run.id == Check.run_id).with_only_columns(Run).limit(_FAILURES_READ)
    withdrawn: dict[str, set[int]] = defaultdict(set)
    for run in session.scalars(runs).unique():
        failed = with_groups(session, run, outcomes_of(session, run), grouped_by(revision.document))
        for gate in (each.gate for each in counts):
            marks = mark_rows(revision.document, failed, gate)
            kept = np.isin(unsigned(failed.state), unsigned(outcomes.state[labeled_for(outcomes, gate)]))
            if kept[marks == RIGHT].sum() * 2 > (marks == RIGHT).sum():
                withdrawn[gate.name].update(failed.state[(marks == WRONG) & ~kept].tolist())
    if not (rows := len(set().union(*withdrawn.values()))):
        return counts, []
    added = [
        replace(each, now=_plus(each.now, wrong), states=_plus(each.states, wrong))
        for each in counts
        for wrong in [len(withdrawn[each.gate.name])]
    ]
    return added, [f"{count(rows, 'row')} that a failed check found wrong lost their label since, and count as wrong."]


def _plus(side: Side, wrong: int) -> Side:
    return Side.of(side.n + wrong, side.covered + wrong, side.wrong + wrong)
