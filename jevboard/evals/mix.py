"""What a run's answers show without labels: their mix, their confidences, and how many pass a gate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Floats
from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import rows_for
from jevboard.evals.intervals import Range, Share
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.questions import COMPOSITE, Lists, gated_ids
from jevboard.evals.report import GRID
from jevboard.evals.samples import NEVER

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
    ids = gated_ids(outcomes.source.questions) if name == COMPOSITE else [name]
    columns = [outcomes.columns[qid] for qid in ids]
    answered = np.logical_and.reduce([column.answered for column in columns])
    labeled = np.logical_and.reduce([column.labeled for column in columns])
    confidences = np.sort(_confidences(columns))
    return QuestionMix(
        type="composite" if name == COMPOSITE else columns[0].kind,
        answered=len(confidences),
        unanswered=len(outcomes) - len(confidences),
        unlabeled=int((answered & ~labeled).sum()),
        median_confidence=round(float(np.median(confidences)), 12) if len(confidences) else None,
        answers=[] if name == COMPOSITE else _answers(columns[0]),
        confidences=_bins(confidences),
        coverage=[_coverage(confidences, cut, len(outcomes)) for cut in GRID],
    )


def gate_coverages(run: Outcomes, gates: Sequence[FileGate]) -> list[GateCoverage]:
    """Measure the coverage of each gate whose questions the run has. That of a group is a share of its rows."""
    found = []
    for gate in gates:
        if gate.missed or not gate.applies_to(run.source.questions):
            continue
        outcomes = run.take(rows_for(run, gate)) if gate.by else run
        columns = [outcomes.columns[qid] for qid in gate.questions]
        values = columns[0].value[columns[0].answered] if gate.type == "yes" else _confidences(columns)
        if gate.escalate:
            answered = np.logical_and.reduce([column.answered for column in columns])
            values = np.where(outcomes.listed(gate.escalate)[answered], NEVER, values)
        found.append(
            GateCoverage(
                **vars(_coverage(values, gate.threshold, len(outcomes))),
                name=gate.name,
                type=gate.type,
                questions=gate.questions,
                answered=len(values),
                published=gate.handled,
                escalate=gate.escalate,
                by=gate.by,
            )
        )
    return found


def _confidences(columns: list[Column]) -> Floats:
    """Return the least confidence of each row that has all of these answers."""
    answered = np.logical_and.reduce([column.answered for column in columns])
    least: Floats = np.minimum.reduce([column.confidence[answered] for column in columns])
    return least


def _coverage(values: Floats, cut: float, rows: int) -> Coverage:
    """Return the share of all `rows` that a cut covers, so that unanswered rows count as escalated."""
    share = Share.of(int((values >= cut).sum()), rows)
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
