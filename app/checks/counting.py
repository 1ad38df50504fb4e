"""A revision's running evidence: the rows that have been counted, and what they add up to."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, undefer

from app.datasets.rows import PAGE_ROWS, find_version, read_at
from app.db.tables.base import now
from app.db.tables.evidence import Counted
from app.db.tables.monitors import Check
from app.db.tables.runs import Run
from app.db.tables.thresholds import Revision
from app.kit.wording import count, gist
from app.runs.columns import outcomes_under
from app.runs.service import rows_of
from jevboard.evals import drift, running
from jevboard.evals.applying import leading_first
from jevboard.evals.arrays import Ints, unsigned
from jevboard.evals.contract import FileGate, gates_in
from jevboard.evals.intervals import JUDGED_MISSES, Share, clearly_under
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.slices import slice_name

_NAMED = 3  # options, and slices
_LOOKED_INTO = 5000  # rows of a run, for their slices


def listed_counted(revision: Revision) -> Select[Counted]:
    return select(Counted).filter_by(project_id=revision.project_id, revision=revision.number).order_by(Counted.id)


def batches_of(counted: Sequence[Counted]) -> list[running.Batch]:
    return [running.Batch(each.wrong, each.labels_a_year) for each in counted]


def new_counted(
    session: Session, revision: Revision, run: Run, outcomes: Outcomes, picked_on: Ints | None, labels_a_year: int
) -> Counted | None:
    """What these rows would add. It has yet to be given its check and its time. The caller holds the project's lock."""
    earlier = session.scalars(listed_counted(revision).options(undefer(Counted.states))).all()
    seen = [np.frombuffer(each.states, "<u8") for each in earlier] + (
        [] if picked_on is None else [unsigned(picked_on)]
    )
    new = outcomes.take(drift.new_rows(revision.document, outcomes, np.concatenate(seen) if seen else None))
    if not len(new):
        return None
    lately = sum(len(each.states) // 8 for each in earlier if each.created_at > now() - timedelta(days=365))
    batch = drift.batch_of(revision.document, new, max(labels_a_year, lately + len(new), running.LEAST_LABELS))
    version = run.dataset_version
    return Counted(
        project_id=revision.project_id,
        revision=revision.number,
        dataset_id=version.dataset_id if version else None,
        version=version.number if version else 0,
        labels_a_year=batch.labels_a_year,
        wrong=dict(batch.wrong),
        positions=new.position.tolist(),
        states=unsigned(new.state).astype("<u8").tobytes(),
    )


def since_the_fall(revision: Revision, counted: Sequence[Counted]) -> tuple[FileGate, Sequence[Counted]] | None:
    """The first of the gates that have drifted, and what was counted from the likeliest start of its fall."""
    gates = leading_first(gates_in(revision.document))
    weights = running.weigh(gates, batches_of(counted))
    fallen = ((gate, weights[gate.name].since) for gate in gates if gate.name in weights)
    return next(((gate, counted[since:]) for gate, since in fallen if since is not None), None)


def run_behind(session: Session, counted: Counted) -> Run | None:
    return session.scalar(select(Run).join(Check, Check.run_id == Run.id).where(Check.id == counted.check_id))


def describe_fall(session: Session, revision: Revision, counted: Sequence[Counted], newest: Run) -> list[str]:
    """Since when, and where the errors are. A row that has no check yet is of the `newest` run."""
    if (found := since_the_fall(revision, counted)) is None:
        return []
    gate, since = found
    marks = "".join(each.wrong.get(gate.name, "") for each in since)
    errors_since = f"{marks.count('1'):,} of {count(len(marks), 'covered row')}"
    lines = [f"It most likely began on or after {since[0].first_at:%Y-%m-%d}: {errors_since} were wrong since."]
    options, rows, wrong = Counter[str](), Counter[str](), Counter[str]()
    for each in since:
        run = run_behind(session, each) if each.check_id else newest
        if run and run.dataset_version:
            _tally(session, revision, gate, run, each.positions[:_LOOKED_INTO], (options, rows, wrong))
    if worst := [f"{name} ({errors:,})" for name, errors in options.most_common(_NAMED) if errors >= JUDGED_MISSES]:
        lines.append(f"The answers that were wrong most often: {', '.join(worst)}.")
    overall = 1 - marks.count("1") / len(marks)
    weak = [
        name
        for name, errors in wrong.most_common()
        if clearly_under(Share.of(rows[name] - errors, rows[name]), overall)
    ]
    if weak:
        named = ", ".join(f"{name} ({wrong[name]:,} of {rows[name]:,})" for name in weak[:_NAMED])
        lines.append(f"The slices that hold more than their share: {named}.")
    elif rows:
        lines.append("No slice holds more than its share of them.")
    return lines


def _tally(
    session: Session,
    revision: Revision,
    gate: FileGate,
    run: Run,
    positions: list[int],
    counters: tuple[Counter[str], Counter[str], Counter[str]],
) -> None:
    """Adds the wrong answers by option, and the covered rows and the wrong ones by slice."""
    (options, rows, wrong), tolerance = counters, revision.document.get("tolerance", 0)
    version = find_version(session, rows_of(run).dataset)
    outcomes = outcomes_under(session, run, version, positions)
    if (gated := drift.gate_rows(outcomes, gate)) is None:
        return
    covered = gated.sample.confidence >= gate.threshold
    index, missed = gated.index[covered], ~gated.sample.correct(tolerance)[covered]
    for qid in gate.questions:
        column = outcomes.columns[qid].take(index[missed])
        said = column.predicted[column.miss > tolerance]
        options.update(f"{gist(column.names[at], 60)} for {qid}" for at in said.tolist())
    is_wrong = dict(zip(outcomes.position[index].tolist(), missed.tolist(), strict=True))
    for start in range(0, len(is_wrong), PAGE_ROWS):
        for position, row in read_at(session, version, list(is_wrong)[start : start + PAGE_ROWS]).items():
            names = [f"{field} = {gist(slice_name(value), 60)}" for field, value in row.meta.items()]
            rows.update(names)
            wrong.update(names * is_wrong[position])
