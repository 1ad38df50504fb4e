"""Saying when a fall began, and which answers and slices hold its errors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from app.core.db.tables.datasets import Correction, LabelSource
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.monitors import Check
from app.core.db.tables.runs import Run
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.wording import count, gist
from app.data.datasets.rows import find_version, in_pages, read_at
from app.data.datasets.sealed import shown_rows
from app.monitoring.evidence.service import EvidenceLine, batch_of
from app.publishing.revisions.channels import find_revision
from app.runs.asking.columns import outcomes_of
from app.runs.asking.service import rows_of
from jevboard.evals.contract import FileGate, gates_in
from jevboard.evals.evidence import WRONG
from jevboard.evals.intervals import JUDGED_MISSES, Share, clearly_under
from jevboard.evals.slices import slice_name

_NAMED = 3  # options, and slices
_LOOKED_INTO = 5000  # rows of a batch, for their slices


@dataclass(frozen=True)
class _Tally:
    """The wrong answers by option, and the covered rows and the wrong ones by slice."""

    options: Counter[str] = field(default_factory=Counter)
    covered: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)


def since_the_fall(line: EvidenceLine) -> tuple[FileGate, list[EvidenceBatch]] | None:
    """Find the first of the gates that have drifted, with the batches from the likeliest start of its fall."""
    gates = {gate.name: gate for gate in gates_in(line.revision.document)}
    falls = ((gates[name], line.stored[alarm.since :]) for name, alarm in line.alarms().items() if alarm.drifted)
    return next(falls, None)


def run_behind(session: Session, stored: EvidenceBatch) -> Run | None:
    return session.scalar(select(Run).join(Check, Check.run_id == Run.id).where(Check.id == stored.check_id))


def runs_since_fall(session: Session, check: Check) -> tuple[list[Run], datetime]:
    """List the runs that have been counted since the fall that a check saw, oldest first, and say when it began."""
    fall = None
    if check.rule == "running" and check.revision:
        revision = find_revision(session, project_of(session, check), check.revision)
        fall = since_the_fall(EvidenceLine.read(session, revision, check.audited, up_to_check=check.id))
    if fall is None:
        raise Conflict("This check saw no gate fall under the running rule.")
    began, stored = fall[1][0], EvidenceLine.read(session, revision, check.audited).stored
    runs = dict.fromkeys(run_behind(session, each) for each in stored[stored.index(began) :] if "1" in each.counted)
    if not (kept := [run for run in runs if run and run.dataset_version]):
        raise Conflict("The rows since the fall have been deleted, or have no dataset.")
    return kept, began.first_at


def errors_withdrawn(session: Session, runs: Sequence[Run]) -> str | None:
    """Say so if over a tenth of the errors that these runs' checks found have been removed, cleared or overwritten.

    Gates that are picked on what is left would look better than they are.
    """
    found = select(EvidenceBatch).join(Check, Check.id == EvidenceBatch.check_id)
    dataset, errors, oldest = rows_of(runs[-1]).dataset, set[int](), min(rows_of(run).number for run in runs)
    found = found.where(Check.run_id.in_([run.id for run in runs]), EvidenceBatch.dataset_id == dataset.id)
    for stored in session.scalars(found.options(undefer(EvidenceBatch.positions))):
        for name in set(stored.promised).intersection(stored.marks):
            errors.update(np.array(stored.positions)[batch_of(stored).marks[name] == WRONG].tolist())
    changes = select(Correction).filter_by(dataset_id=dataset.id).where(Correction.version > oldest)
    gone = {each.position for each in session.scalars(changes) if each.after is None or each.source is LabelSource.FILE}
    withdrawn = len(errors & gone.union(find_version(session, dataset).holes))
    if withdrawn <= max(1, len(errors) / 10):
        return None
    return (
        f"{withdrawn:,} of the {len(errors):,} rows that were found wrong have since been removed, lost their label or "
        "taken one from a file, so accuracy on these rows is likely too high."
    )


def describe_fall(session: Session, line: EvidenceLine, newest: Run) -> list[str]:
    """Say since when a gate has fallen, and where its errors are. A batch with no check yet is of the `newest` run."""
    if (found := since_the_fall(line)) is None:
        return []
    (gate, since), tally, covered, errors = found, _Tally(), 0, 0
    for stored in since:
        batch = batch_of(stored)
        if not len(index := np.flatnonzero(batch.counted & batch.covered(gate.name))):
            continue
        wrong = batch.marks[gate.name][index] == WRONG
        covered, errors = covered + len(index), errors + int(wrong.sum())
        run = run_behind(session, stored) if stored.check_id else newest
        if run and run.dataset_version:
            positions = np.array(stored.positions)[index[:_LOOKED_INTO]].tolist()
            _add(session, tally, line, gate, run, dict(zip(positions, wrong.tolist(), strict=False)))
    began = f"It most likely began on or after {since[0].first_at:%Y-%m-%d}"
    rows, fault = ("such row", "missed") if gate.missed else ("handled row", "wrong")
    lines = [f"{began}: {errors:,} of {count(covered, rows)} were {fault} since."]
    if worst := [f"{name} ({times:,})" for name, times in tally.options.most_common(_NAMED) if times >= JUDGED_MISSES]:
        lines.append(f"The answers that were wrong most often: {', '.join(worst)}.")
    weak = [
        f"{name} ({times:,} of {tally.covered[name]:,})"
        for name, times in tally.wrong.most_common()
        if clearly_under(Share.of(tally.covered[name] - times, tally.covered[name]), 1 - errors / covered)
    ]
    if weak:
        lines.append(f"The slices that hold more than their share: {', '.join(weak[:_NAMED])}.")
    elif tally.covered:
        lines.append("No slice holds more than its share of them.")
    return lines


def _add(
    session: Session, tally: _Tally, line: EvidenceLine, gate: FileGate, run: Run, is_wrong: dict[int, bool]
) -> None:
    """Add a run's covered rows to the tally. `is_wrong` has them by position."""
    version, tolerance = find_version(session, rows_of(run).dataset), line.revision.document.get("tolerance", 0)
    rows = outcomes_of(session, run)
    missed = rows.take(np.isin(rows.position, [position for position, wrong in is_wrong.items() if wrong]))
    for qid in gate.questions:
        column = missed.columns[qid]
        said = column.predicted[column.scored & (column.miss > tolerance)]
        tally.options.update(f"{gist(column.names[at], 60)} for {qid}" for at in said.tolist())
    for positions in in_pages(sorted(is_wrong)):
        page = read_at(session, version, positions)
        for row in shown_rows(session, version, page.values()):
            names = [f"{name} = {gist(slice_name(value), 60)}" for name, value in row.meta.items()]
            tally.covered.update(names)
            tally.wrong.update(names * is_wrong[row.position])
