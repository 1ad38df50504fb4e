"""What recent evidence shows of a gate's accuracy, and how many more labels would prove its promise."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask
from jevboard.evals.evidence import NOT_COVERED, RIGHT, Batch

DOUBT = 0.05  # on each side
NEWEST_ROWS = 100
_MOST_LABELS = 100_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Estimate:
    """An accuracy on `n` rows from `first` to `last`. `low` and `high` are each a one-sided 95% bound.

    Rows of unequal weight tell as much as `effective_n` equal ones would.
    """

    accuracy: float
    low: float
    high: float
    n: int
    effective_n: float
    first: datetime
    last: datetime


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def moment_of(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def bounds(accuracy: float, n: float) -> tuple[float, float]:
    """Give Clopper and Pearson's one-sided 95% bounds. `n` need not be whole.

    >>> [round(bound, 4) for bound in bounds(1.0, 59)]  # 0.05 ** (1 / 59)
    [0.9505, 1.0]
    """
    from scipy.special import betaincinv  # a third of a second to import

    right, wrong = accuracy * n, (1 - accuracy) * n
    low = float(betaincinv(right, wrong + 1, DOUBT)) if right > 0 else 0.0
    return low, float(betaincinv(right + 1, wrong, 1 - DOUBT)) if wrong > 0 else 1.0


def estimate(right: Mask, weights: Floats, at: Ints) -> Estimate | None:
    """Weigh each row by the decisions that it stands for, and take the bounds at Kish's effective n."""
    if not len(right):
        return None
    accuracy = float(1 - weights[~right].sum() / weights.sum())
    effective_n = float(weights.sum() ** 2 / (weights**2).sum())
    first, last = moment_of(int(at.min())), moment_of(int(at.max()))
    return Estimate(accuracy, *bounds(accuracy, effective_n), len(right), effective_n, first, last)


def gate_estimate(gate: str, batches: Sequence[Batch]) -> Estimate | None:
    """Estimate a gate's accuracy from the counted rows that it covered.

    A repeated state adds nothing to a proof. But each repeat was a real decision, so where the accuracy is lower with
    the repeats, that is the accuracy.
    """
    right, weights, at, counts = _covered_rows(gate, batches)
    counted = estimate(right[counts], weights[counts], at[counts])
    if counted is None or counts.all():
        return counted
    every_row = estimate(right, weights, at) or counted
    accuracy = min(counted.accuracy, every_row.accuracy)
    low, high = bounds(accuracy, counted.effective_n)
    return replace(counted, accuracy=accuracy, low=low, high=high)


def newest_accuracy(gate: str, batches: Sequence[Batch]) -> float | None:
    """Give the accuracy on the newest 100 covered rows. Repeats are among them, since each was a real decision."""
    right, _, at, _ = _covered_rows(gate, batches)
    return float(right[np.argsort(at, kind="stable")[-NEWEST_ROWS:]].mean()) if len(right) else None


def labels_to_prove(floor: float, expected: float, so_far: Estimate | None = None) -> int | None:
    """Work out about how many more labels would prove a floor, if they are right as often as `expected`.

    It is None where that would take over 100,000.

    >>> labels_to_prove(0.95, 1.0), labels_to_prove(0.95, 0.97), labels_to_prove(0.95, 0.95)
    (60, 350, None)
    """
    n, right = (so_far.effective_n, so_far.accuracy * so_far.effective_n) if so_far else (0.0, 0.0)

    def proves(more: int) -> bool:
        return bounds((right + expected * more) / (n + more), n + more)[0] >= floor

    if expected <= floor or (more := bisect_left(range(_MOST_LABELS + 1), True, lo=1, key=proves)) > _MOST_LABELS:
        return None
    step = 10 if more <= 100 else 50 if more <= 1000 else 500
    return math.ceil(more / step) * step


def _covered_rows(gate: str, batches: Sequence[Batch]) -> tuple[Mask, Floats, Ints, Mask]:
    """List whether each covered row was right, its weight, its time and whether it counts."""
    if not (own := [batch for batch in batches if gate in batch.marks]):
        return np.zeros(0, np.bool_), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.bool_)
    marks, at, counted = map(np.concatenate, zip(*((one.marks[gate], one.at, one.counted) for one in own), strict=True))
    weights = np.repeat([one.weights.get(gate, one.stands_for) for one in own], [len(one.at) for one in own])
    covered = np.flatnonzero(marks != NOT_COVERED)
    return marks[covered] == RIGHT, weights[covered], at[covered], counted[covered]
