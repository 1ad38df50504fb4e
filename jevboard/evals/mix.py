"""What a run's answers show without labels: their mix, their confidences, and how many pass a gate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Floats, Mask
from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import passing, rows_for
from jevboard.evals.intervals import Range, Share
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.questions import COMPOSITE, Lists
from jevboard.evals.report import GRID

_BINS = 10


@dataclass(frozen=True)
class Coverage:
    """The rows at or above a cut-point. `coverage` is their share of all rows, answered or not."""

    cut: float
    covered: int
    coverage: float | None
    coverage_range: Range


@dataclass(frozen=True)
class AnswerShare:
    answer: str
    count: int
    share: float | None
    mean_confidence: float | None


@dataclass(frozen=True)
class ConfidenceBin:
    """From `lo` up to `hi`, which only the last includes. `least` and `most` are the confidences found there."""

    lo: float
    hi: float
    count: int
    least: float | None
    most: float | None


@dataclass(frozen=True)
class QuestionMix:
    """Of every row, with a label or without. `unlabeled` is part of `answered`. The composite has no `answers`."""

    type: str
    answered: int
    unanswered: int
    unlabeled: int
    median_confidence: float | None
    answers: list[AnswerShare]
    confidences: list[ConfidenceBin]
    coverage: list[Coverage]


@dataclass(frozen=True)
class GateCoverage(Coverage):
    """A file's gate on these rows, beside the coverage that it was `published` with."""

    name: str
    type: str
    questions: list[str]
    answered: int
    published: float
    escalate: Lists
    by: str | None


def question_mix(outcomes: Outcomes, name: str) -> QuestionMix:
    ids = outcomes.questions_of(name)
    answered = outcomes.answered(ids)
    confidences = np.sort(outcomes.confidence(ids)[answered])
    return QuestionMix(
        type="composite" if name == COMPOSITE else outcomes.columns[name].kind,
        answered=len(confidences),
        unanswered=len(outcomes) - len(confidences),
        unlabeled=int((answered & ~outcomes.labeled(ids)).sum()),
        median_confidence=round(float(np.median(confidences)), 12) if len(confidences) else None,
        answers=[] if name == COMPOSITE else _answers(outcomes.columns[name]),
        confidences=_bins(confidences),
        coverage=[_coverage(cut, confidences >= cut, len(outcomes)) for cut in GRID],
    )


def gate_coverages(run: Outcomes, gates: Sequence[FileGate]) -> list[GateCoverage]:
    """Measure the coverage of each gate whose questions the run has. That of a group is a share of its rows."""
    return [
        GateCoverage(
            **vars(_coverage(gate.threshold, passing(run, gate), int(rows_for(run, gate).sum()))),
            name=gate.name,
            type=gate.type,
            questions=gate.questions,
            answered=int((rows_for(run, gate) & run.answered(gate.questions)).sum()),
            published=gate.handled,
            escalate=gate.escalate,
            by=gate.by,
        )
        for gate in gates
        if not gate.missed and gate.applies_to(run.source.questions)
    ]


def _coverage(cut: float, covered: Mask, rows: int) -> Coverage:
    """Return the share of all `rows` that a cut covers, so that unanswered rows count as escalated."""
    share = Share.of(covered.sum(), rows)
    return Coverage(cut, share.hits, share.value, share.range)


def _answers(column: Column) -> list[AnswerShare]:
    """Return each answer's share of the rows, in the question's order."""
    given, size = column.predicted[column.answered], len(column.options)
    counts = np.bincount(given, minlength=size).tolist()
    sums = np.bincount(given, column.confidence[column.answered], size).tolist()
    return [
        AnswerShare(name, count, count / len(given) if len(given) else None, total / count if count else None)
        for name, count, total in zip(column.options, counts, sums, strict=True)
    ]


def _bins(ascending: Floats) -> list[ConfidenceBin]:
    edges = np.arange(_BINS + 1) / _BINS
    parts = np.split(ascending, np.searchsorted(ascending.round(12), edges[1:-1]))
    return [
        ConfidenceBin(lo, hi, len(part), *((float(part[0]), float(part[-1].round(12))) if len(part) else (None, None)))
        for lo, hi, part in zip(edges[:-1].tolist(), edges[1:].tolist(), parts, strict=True)
    ]
