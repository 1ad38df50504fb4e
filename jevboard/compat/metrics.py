"""Reliability bins and risk-coverage over scored answers. A share of no rows is 0.0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jevboard.compat.scored import Scored, sample_of
from jevboard.evals import curves
from jevboard.evals.arrays import Floats, Mask
from jevboard.evals.calibration import Calibration, bin_of, calibration
from jevboard.evals.report import GRID


@dataclass(frozen=True)
class Bin:
    """The `count` rows whose `prob` is from `lo` up to `hi`. `rate` is how often their outcome came true."""

    lo: float
    hi: float
    count: int
    mean_prob: float
    rate: float

    @property
    def gap(self) -> float:
        return abs(self.rate - self.mean_prob)


@dataclass(frozen=True)
class Point:
    """A gate at `threshold` decides `covered` rows, a share of `coverage`, with this `accuracy`."""

    threshold: float
    coverage: float
    accuracy: float
    covered: int

    @property
    def escalation(self) -> float:
        return 1 - self.coverage


def bin_by_confidence(items: Sequence[Scored], n: int = 10) -> list[Bin]:
    """Sort the items into `n` bins of equal width, and return empty bins too.

    A bin includes its lower edge, and the last bin also includes 1.0.
    """
    return bins_of(calibration(*claims_of(items), n), n)


def ece(bins: Sequence[Bin]) -> float:
    """Return the expected calibration error: the mean gap of the bins, weighted by their rows."""
    return sum(one.gap * one.count for one in bins) / max(sum(one.count for one in bins), 1)


def mce(bins: Sequence[Bin]) -> float:
    """Return the maximum calibration error: the widest gap of a bin that has rows."""
    return max([0.0, *(one.gap for one in bins if one.count)])


def selective_accuracy(items: Sequence[Scored], t: float) -> tuple[float, float]:
    """Return (accuracy, coverage) of the rows with `confidence >= t`, as a reader of thresholds.json applies it."""
    point = applied(items, t)
    return point.accuracy, point.coverage


def risk_coverage(items: Sequence[Scored], grid: Sequence[float] = GRID) -> list[Point]:
    """Return what a gate would do at each threshold of `grid`. A Noul's p and 1 − p count as equally confident."""
    curve = curves.Curve(sample_of(items))
    return [point_of(curve.at(threshold)) for threshold in grid]


def applied(items: Sequence[Scored], threshold: float) -> Point:
    passed = [item.correct for item in items if item.confidence >= threshold]
    return point_of(curves.Point.of(threshold, threshold, len(items), len(passed), sum(passed)))


def point_of(point: curves.Point) -> Point:
    return Point(point.threshold, point.coverage, point.accuracy or 0.0, point.covered)


def claims_of(items: Sequence[Scored]) -> tuple[Floats, Mask]:
    return np.array([item.prob for item in items], np.float64), np.array([item.outcome for item in items], np.bool_)


def bins_of(measured: Calibration | None, n: int) -> list[Bin]:
    if measured is None:
        bin_of(np.zeros(0), n)  # refuses fewer than one bin
        return [Bin(index / n, (index + 1) / n, 0, 0.0, 0.0) for index in range(n)]
    return [Bin(one.lo, one.hi, one.count, one.mean_prob or 0.0, one.rate or 0.0) for one in measured.reliability]
