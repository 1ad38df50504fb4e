"""Evidence about a published revision: for each labeled row, whether each gate covered it and was right.

The running alarm, health and every report read these marks, and nothing else works them out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jevboard.evals.applying import leading_gates, on_its_measures
from jevboard.evals.arrays import Floats, Ints, Mask, some, unsigned
from jevboard.evals.contract import Document, FileGate, gates_in, grouped_by, promises_in
from jevboard.evals.groups import NO_GROUP, Grouping, field_of
from jevboard.evals.house_rule import cases
from jevboard.evals.outcomes import Gated, Outcomes
from jevboard.evals.samples import NEVER

# A mark is stored as its character, so that a batch can be read in the database.
NOT_COVERED, RIGHT, WRONG = ord("-"), ord("0"), ord("1")
LEAST_LABELS = 5200  # in a year
ACTED = "(acted on)"  # among an audit's marks under a policy's promises: those of the whole row, whatever its group


@dataclass(frozen=True)
class Batch:
    """The labeled rows of one audit, tick or check, in the order in which they were drawn.

    `at` is when each row was decided or asked, in microseconds since 1970. `marks` has a mark for each row under each
    gate that the batch can judge. Only the `counted` rows are evidence: the others repeat a state, or were picked on.
    Each row `stands_for` that many decisions, or a group's row as many as `weights` gives for its gate, and was
    answered by one of `versions`.
    """

    at: Ints
    marks: Mapping[str, Ints]
    counted: Mask
    labels_a_year: int = LEAST_LABELS
    stands_for: float = 1.0
    versions: tuple[str, ...] = ()
    weights: Mapping[str, float] = field(default_factory=dict)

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
    """List a file's promises: the gates that rows follow and its limits on misses, or all gates if rows follow none."""
    limits = [gate for gate in promises_in(document) if gate.missed]
    return leading + limits if (leading := leading_gates(document)) else gates_in(document)


def floor_of(gate: FileGate) -> float:
    """Give the accuracy that a gate promises: its target if it is certified, or else the low end of its range."""
    return gate.target if gate.certified and gate.target else gate.accuracy_range[0]


def gate_rows(outcomes: Outcomes, gate: FileGate) -> Gated | None:
    """Find the scored rows that a file's gate applies to. It is None where the run lacks the gate's questions."""
    if not gate.applies_to({qid: column.question for qid, column in outcomes.columns.items()}):
        return None
    if gate.promise:
        index = np.flatnonzero(rows_for(outcomes, gate))
        own = outcomes.take(index).composite(gate.questions, gate.escalate)
        return Gated(index[own.index], own.sample)
    if gate.type == "yes":
        return outcomes.yes(gate.questions[0])
    if gate.type == "composite":
        return outcomes.composite(gate.questions, gate.escalate)
    return outcomes.gated(gate.name, gate.escalate)


def rows_for(outcomes: Outcomes, gate: FileGate) -> Mask:
    """Find the rows that a gate is for: those of its group, those that truly have its limited answer, or else all."""
    if gate.missed is None:
        return grouping_of(outcomes, gate.by).among(gate.values) if gate.by else np.ones(len(outcomes), np.bool_)
    column, answer = outcomes.columns.get(gate.missed[0]), gate.missed[1]
    if column is None or answer not in column.options:
        return np.zeros(len(outcomes), np.bool_)
    truly: Mask = column.gold == column.options.index(answer)
    return truly


def grouping_of(outcomes: Outcomes, by: str) -> Grouping:
    """Give each row its group. Where the meta field has not been read, no row has one, and so none proves anything."""
    if field_of(by) in (None, *outcomes.meta):
        return outcomes.grouping(by)
    return Grouping([], np.full(len(outcomes), NO_GROUP))


def labeled_for(outcomes: Outcomes, gate: FileGate) -> Mask:
    """Find those of a gate's rows that have a label for each of its questions, answered or not."""
    if any(qid not in outcomes.columns for qid in gate.questions):
        return np.zeros(len(outcomes), np.bool_)
    return outcomes.labeled(gate.questions) & rows_for(outcomes, gate)


def confidence_under(outcomes: Outcomes, gate: FileGate) -> Floats:
    """Give the number that a gate compares with its threshold, or NEVER for a row that lacks an answer."""
    if gate.type == "yes":
        return np.where(outcomes.answered(gate.questions), outcomes.columns[gate.questions[0]].value, NEVER)
    return outcomes.confidence(gate.questions)


def passing(outcomes: Outcomes, gate: FileGate) -> Mask:
    """Find the rows that a gate covers, labeled or not. The run must have the gate's questions."""
    confident = confidence_under(outcomes, gate) >= gate.threshold
    return confident & rows_for(outcomes, gate) & ~outcomes.listed(gate.escalate)


def acted_on(document: Document, outcomes: Outcomes) -> Mask:
    """Find the rows that a policy with `gated` acts on, labeled or not."""
    rows = on_its_measures(document, outcomes)
    if not (gates := leading_gates(document)) or not gates[0].applies_to(rows.source.questions):
        return np.zeros(len(outcomes), np.bool_)
    return some(passing(rows, gate) for gate in gates)


def mark_all(document: Document, outcomes: Outcomes) -> dict[str, Ints]:
    return {gate.name: mark_rows(document, outcomes, gate) for gate in gates_in(document)}


def mark_rows(document: Document, outcomes: Outcomes, gate: FileGate, acted: Mask | None = None) -> Ints:
    """Mark each row as RIGHT, WRONG or NOT_COVERED under a gate. A row with no label is not covered.

    Where it is known which rows a service `acted` on, those are the covered ones, whatever their confidence or group.
    Acting on a row that has no usable answer is then wrong. A limit on misses instead covers the rows that truly have
    its answer, and is wrong on those that were acted on with another.
    """
    if gate.missed:
        return _mark_misses(document, on_its_measures(document, outcomes), gate, acted)
    marks, gate = np.full(len(outcomes), NOT_COVERED, np.uint8), gate if acted is None else replace(gate, by=None)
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


def _mark_misses(document: Document, outcomes: Outcomes, gate: FileGate, acted: Mask | None) -> Ints:
    assert gate.missed
    marks, covered = np.full(len(outcomes), NOT_COVERED, np.uint8), labeled_for(outcomes, gate)
    if acted is None:
        acted, covered = acted_on(document, outcomes), covered & _can_be_grouped(document, outcomes)
    if covered.any():
        column = outcomes.columns[gate.missed[0]]
        marks[covered] = np.where(acted & (column.predicted != column.gold), WRONG, RIGHT)[covered]
    return marks


def _can_be_grouped(document: Document, outcomes: Outcomes) -> Mask:
    """Leave out the rows that escalate only since the run lacks what groups them. They would seem to be no miss."""
    if (by := grouped_by(document)) is not None and by in outcomes.columns and not field_of(by):
        return outcomes.asked(by)
    return np.full(len(outcomes), by is None or (grouping_of(outcomes, by).codes != NO_GROUP).any())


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
    """Read marks back from the text that they are stored as.

    >>> (marks_in("0-1") == [RIGHT, NOT_COVERED, WRONG]).all().item()
    True
    """
    return np.frombuffer(text.encode(), np.uint8)
