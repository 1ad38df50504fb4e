"""The house rule: Jev must beat a baseline that does not get full marks. No partial credit is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Ints, Mask, some
from jevboard.evals.compare import mcnemar
from jevboard.evals.intervals import Range, wilson
from jevboard.evals.outcomes import NONE, Outcomes

# For each question, the index of the label that a baseline gives each row, or NONE.
Predictions = Mapping[str, Ints]


class Ruling(StrEnum):
    PASS = "pass"
    TIE = "tie"
    LOST = "lost"
    TOO_EASY = "too_easy"
    UNJUDGED = "unjudged"  # there are no cases, or no baseline that a win over would mean anything


@dataclass(frozen=True)
class CasesRight:
    cases: int
    jev_correct: int
    baseline_correct: int


@dataclass(frozen=True)
class Verdict:
    """`p_value` is McNemar's, on the cases that only one side got right. `questions` counts each one alone."""

    cases: int
    jev_correct: int
    baseline_correct: int
    verdict: Ruling
    jev_range: Range
    baseline_range: Range
    jev_only: int
    baseline_only: int
    p_value: float
    questions: dict[str, CasesRight]


def most_common(outcomes: Outcomes) -> Predictions:
    """Predict each question's most common label among its answers on every row. Of equals, take the earliest."""
    predictions = {}
    for qid, column in outcomes.columns.items():
        rows = np.bincount(column.gold[column.labeled], minlength=1)[: len(column.options)]
        predictions[qid] = np.full(len(outcomes), rows.argmax() if rows.any() else NONE, np.int16)
    return predictions


def cases(outcomes: Outcomes) -> Mask:
    """Mark the rows that have at least one label."""
    return some(column.labeled for column in outcomes.columns.values())


def cases_right(outcomes: Outcomes, predictions: Predictions | None = None) -> Mask:
    """Mark the cases in which every labeled question is right, by `predictions` or else by the run's answers.

    An unanswered question is wrong.
    """
    right = cases(outcomes)
    for qid, column in outcomes.columns.items():
        predicted = column.predicted if predictions is None else predictions.get(qid, NONE)
        right &= ~column.labeled | (column.gold == predicted)
    return right


def judge(outcomes: Outcomes, predictions: Predictions) -> Verdict:
    n = int(cases(outcomes).sum())
    if n == 0:
        raise InputError("The run has no labeled rows to judge. Label some, and rescore it.")
    jev, baseline = cases_right(outcomes), cases_right(outcomes, predictions)
    jev_correct, baseline_correct = int(jev.sum()), int(baseline.sum())
    jev_only, baseline_only = int((jev & ~baseline).sum()), int((baseline & ~jev).sum())
    questions = {
        qid: CasesRight(
            int(column.labeled.sum()),
            int((column.labeled & (column.gold == column.predicted)).sum()),
            int((column.labeled & (column.gold == predictions.get(qid, NONE))).sum()),
        )
        for qid, column in outcomes.columns.items()
    }
    return Verdict(
        n,
        jev_correct,
        baseline_correct,
        _ruling(n, jev_correct, baseline_correct),
        wilson(jev_correct, n),
        wilson(baseline_correct, n),
        jev_only,
        baseline_only,
        mcnemar(jev_only, baseline_only),
        questions,
    )


def _ruling(cases: int, jev: int, baseline: int) -> Ruling:
    if baseline == cases:
        return Ruling.TOO_EASY
    return Ruling.PASS if jev > baseline else Ruling.TIE if jev == baseline else Ruling.LOST
