"""Marking an audit's rows under each gate that they can judge, and marking any rows again after a correction."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from jevboard.evals.applying import leading_gates
from jevboard.evals.arrays import Ints, Mask
from jevboard.evals.contract import Document, gates_in
from jevboard.evals.evidence import ACTED, NOT_COVERED, RIGHT, WRONG, acted_on, mark_rows, rows_for
from jevboard.evals.outcomes import Outcomes

# Kept among the marks, for when a correction makes a row one of those that a limit on misses counts. A row is
# NOT_COVERED if it is outside the uniform sample, and WRONG if it was let through, so that a wrong answer is a miss.
_LET_THROUGH = "(let through)"


def mark_audited(
    document: Document, rows: Outcomes, acted: Mask | None, uniform: Mask, *, every_row: bool
) -> dict[str, Ints]:
    """Mark the rows under the leading gates, which cover what the service `acted` on, and under the others if fair.

    Acted rows are no fair sample for the other questions' gates, or for a limit on misses. Where a size was drawn for
    each group, a gate that is for all groups is judged on the `uniform` rows alone.
    """
    leading, marks = leading_gates(document), {}
    names = {gate.name for gate in leading}
    by_policy = acted_on(document, rows) if any(gate.promise for gate in leading) else None
    for gate in gates_in(document):
        if gate.name in names:
            marks[gate.name] = mark_rows(document, rows, gate, None if acted is None else acted & rows_for(rows, gate))
        elif every_row and gate.missed and by_policy is not None:
            # A service that holds some rows back for a while must not prove a limit that the gates would break.
            let_through = by_policy if acted is None else by_policy | acted
            marks[_LET_THROUGH] = _within(np.where(let_through, WRONG, RIGHT), uniform)
            marks[gate.name] = _within(mark_rows(document, rows, gate, let_through), uniform)
        elif every_row or gate.type == "yes":
            marks[gate.name] = _within(mark_rows(document, rows, gate), uniform)
    if by_policy is not None:
        marks[ACTED] = mark_rows(document, rows, leading[0], by_policy if acted is None else acted)
    return marks


def mark_again(document: Document, rows: Outcomes, marks: Mapping[str, Ints], *, audited: bool) -> dict[str, Ints]:
    """Mark rows whose labels have changed. An audited row stays acted on, or not, whatever its label."""
    new, whole_row = dict(marks), [replace(gate, name=ACTED) for gate in leading_gates(document)[:1]]
    for gate in (gate for gate in [*gates_in(document), *whole_row] if gate.name in marks):
        if audited and gate.missed:
            kept = marks[_LET_THROUGH]
            new[gate.name] = _within(mark_rows(document, rows, gate, kept == WRONG), kept != NOT_COVERED)
        else:
            new[gate.name] = mark_rows(document, rows, gate, marks[gate.name] != NOT_COVERED if audited else None)
    return new


def _within(marks: Ints, which: Mask) -> Ints:
    return np.where(which, marks, NOT_COVERED).astype(np.uint8)
