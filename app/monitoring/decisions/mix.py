"""The mix of answers that a revision's traffic is compared with."""

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.runs.asking.columns import counts_of, outcomes_of
from app.runs.queues.by_group import is_by_group
from jevboard.evals.arrays import Ints
from jevboard.evals.outcomes import NONE
from jevboard.evals.questions import label_names
from jevboard.evals.traffic import Mix


def measured_run(session: Session, revision: Revision) -> Run | None:
    """Find the run that a revision was measured on, unless it has a size for each group, unlike the traffic."""
    run = session.get(Run, revision.run_id) if revision.run_id else None
    return None if run is None or is_by_group(run) else run


def measured_answers(session: Session, revision: Revision, otherwise: Mix) -> dict[str, dict[str, int]]:
    """Count each answer among the rows that a revision was measured on, or in `otherwise` if those are not here."""
    if (run := measured_run(session, revision)) is None:
        defined = revision.document.get("definitions", {})
        never = {qid: dict.fromkeys(label_names(question), 0) for qid, question in defined.items()}
        return {qid: never.get(qid, {}) | dict(names) for qid, names in otherwise.items()}
    given: dict[str, tuple[Ints, Ints | None]]  # answers, and how many rows gave each if not one
    if run.unlabeled:
        # Which of its rows have labels may depend on their answers, as in an audit, so every row is counted.
        columns = outcomes_of(session, run).columns
        given = {qid: (column.predicted[column.predicted != NONE], None) for qid, column in columns.items()}
    else:
        counts = counts_of(session, run)
        pairs = {qid: counts.of_gate(qid).pairs for qid in run.questions}
        given = {qid: (each["predicted"], each["count"]) for qid, each in pairs.items()}
    mix = {}
    for qid, (predicted, rows) in given.items():
        names = label_names(run.questions[qid])
        mix[qid] = dict(zip(names, map(int, np.bincount(predicted, rows, len(names))), strict=True))
    return mix
