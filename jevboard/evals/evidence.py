"""Evidence about a published revision: for each labeled row, whether each gate covered it and was right.

The running alarm, health and every report read these marks, and nothing else works them out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jevboard.evals.applying import leading_gates, on_its_measures
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.contract import Document, FileGate, gates_in
from jevboard.evals.house_rule import cases
from jevboard.evals.outcomes import Gated, Outcomes

# A mark is stored as its character, so that a batch can be read in the database.
NOT_COVERED, RIGHT, WRONG = ord("-"), ord("0"), ord("1")
LEAST_LABELS = 5200  # in a year


@dataclass(frozen=True)
class Batch:
    """The labeled rows of one audit, tick or check, in the order in which they were drawn.

    `at` is when each row was decided or asked, in microseconds since 1970. `marks` has a mark for each row under each
    gate that the batch can judge. Only the `counted` rows are evidence: the others repeat a state, or were picked on.
    Each row `stands_for` that many decisions, and was answered by one of `versions`.
    """

    at: Ints
    marks: Mapping[str, Ints]
    counted: Mask
    labels_a_year: int = LEAST_LABELS
    stands_for: float = 1.0
    versions: tuple[str, ...] = ()

    @cached_property
    def middle(self) -> int:
        """The time by which batches are put in order. A few late or early rows do not move it."""
        return middle_of(self.at)

    def covered(self, gate: str) -> Mask:
        """Find the rows that a gate covered, whether or not they count."""
        return self.marks[gate] != NOT_COVERED if gate in self.marks else np.zeros(len(self.at), np.bool_)

    def take(self, which: Mask | slice) -> "Batch":
        if not isinstance(which, slice) and which.all():
            return self
        marks = {name: each[which] for name, each in self.marks.items()}
        return replace(self, at=self.at[which], marks=marks, counted=self.counted[which])


def middle_of(times: Ints) -> int:
    return int(np.partition(times, len(times) // 2)[len(times) // 2]) if len(times) else 0


def promised_gates(document: Document) -> list[FileGate]:
    """List the gates that make a file's promise: those that a row follows, or all of them where it follows none."""
    return leading_gates(document) or gates_in(document)


def floor_of(gate: FileGate) -> float:
    """Give the accuracy that a gate promises: its target if it is certified, or else the low end of its range."""
    return gate.target if gate.certified and gate.target else gate.accuracy_range[0]


def gate_rows(outcomes: Outcomes, gate: FileGate) -> Gated | None:
    """Find the scored rows that a file's gate applies to. It is None where the run lacks the gate's questions."""
    if not gate.applies_to({qid: column.question for qid, column in outcomes.columns.items()}):
        return None
    if gate.type == "yes":
        return outcomes.yes(gate.questions[0])
    if gate.type == "composite":
        return outcomes.composite(gate.questions, gate.escalate)
    return outcomes.gated(gate.name, gate.escalate)


def labeled_for(outcomes: Outcomes, gate: FileGate) -> Mask:
    """Find the rows that have a label for each of a gate's questions, answered or not."""
    if any(qid not in outcomes.columns for qid in gate.questions):
        return np.zeros(len(outcomes), np.bool_)
    labeled: Mask = np.logical_and.reduce([outcomes.columns[qid].labeled for qid in gate.questions])
    return labeled


def mark_rows(document: Document, outcomes: Outcomes, gate: FileGate, acted: Mask | None = None) -> Ints:
    """Mark each row as RIGHT, WRONG or NOT_COVERED under a gate. A row with no label is not covered.

    Where it is known which rows a service `acted` on, those are the covered ones, whatever their confidence. Acting on
    a row that has no usable answer is then wrong.
    """
    marks = np.full(len(outcomes), NOT_COVERED, np.uint8)
    if (gated := gate_rows(on_its_measures(document, outcomes), gate)) is None:
        return marks
    if acted is None:
        covered = gated.sample.confidence >= gate.threshold
    else:
        covered = acted[gated.index]
        marks[acted & labeled_for(outcomes, gate)] = WRONG
    right = gated.sample.correct(document.get("tolerance", 0))
    marks[gated.index[covered]] = np.where(right[covered], RIGHT, WRONG)
    return marks


def first_seen(outcomes: Outcomes, seen: Iterable[Ints] = ()) -> Mask:
    """Find the labeled rows that can count: the first of each state, unless that state has been `seen` before."""
    new, index = np.zeros(len(outcomes), np.bool_), np.flatnonzero(cases(outcomes))
    new[index[outcomes.first_of_each_state(index)]] = True
    if states := [unsigned(each) for each in seen]:
        new &= ~np.isin(unsigned(outcomes.state), np.concatenate(states))
    return new


def marks_text(marks: Ints) -> str:
    return marks.astype(np.uint8).tobytes().decode()


def marks_in(text: str) -> Ints:
    """
    >>> (marks_in("0-1") == [RIGHT, NOT_COVERED, WRONG]).all().item()
    True
    """
    return np.frombuffer(text.encode(), np.uint8)
