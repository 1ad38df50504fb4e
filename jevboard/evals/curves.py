"""The risk-coverage curve: every gate that a sample allows, from strictest to loosest."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask, totals
from jevboard.evals.intervals import Range, ratio, wilson
from jevboard.evals.samples import Sample
from jevboard.evals.scoring import noul_confidence

# Confidences that agree to this many decimals are one tie, so that a Noul's p and 1 − p are never split.
_TIE_DECIMALS = 12


def just_above(confidence: float) -> float:
    """Return a threshold that leaves out a confidence's whole tie, and no tie above it."""
    return round(confidence, _TIE_DECIMALS) + 0.5 * 10.0**-_TIE_DECIMALS


@dataclass(frozen=True)
class Point:
    """What a gate does. `cut` is the number that selects exactly these rows with a plain `>=`."""

    threshold: float
    cut: float
    n: int
    covered: int
    wrong: int
    coverage: float
    escalation: float
    accuracy: float | None
    accuracy_range: Range

    @classmethod
    def of(cls, threshold: float, cut: float, n: int, covered: int, right: int) -> "Point":
        coverage = ratio(covered, n) or 0.0
        accuracy = ratio(right, covered)
        return cls(
            threshold, cut, n, covered, covered - right, coverage, 1 - coverage, accuracy, wilson(right, covered)
        )


class Curve:
    """Gate `g` covers ties 0 to `g`, where tie 0 is the most confident. A gate takes all of a tie or none.

    `sample` keeps the entries that a gate may cover: those above the limit whose answers do not always escalate.
    Every coverage is a share of `rows`, which also counts the rest, and the unscored rows.
    """

    def __init__(self, sample: Sample, tolerance: int = 0) -> None:
        self.rows, self.states = sample.all_rows, sample.all_states
        self.within: Mask = np.round(sample.confidence, _TIE_DECIMALS) > round(sample.limit, _TIE_DECIMALS)
        self.sample = sample = sample if self.within.all() else sample.take(self.within)
        self.correct = sample.correct(tolerance)
        negated, self.tie_of = np.unique(-np.round(sample.confidence, _TIE_DECIMALS), return_inverse=True)
        self.values: Floats = 0.0 - negated

    def __len__(self) -> int:
        return len(self.values)

    def tally(self, which: Mask | None = None) -> tuple[Ints, Ints]:
        """Count the rows and the right rows in each tie, among `which` entries of the sample."""
        count = self.sample.count if which is None else self.sample.count * which
        return totals(self.tie_of, count, len(self)), totals(self.tie_of, count * self.correct, len(self))

    @cached_property
    def cumulative(self) -> tuple[Ints, Ints]:
        """Rows covered, and right rows among them, at each gate."""
        rows, right = self.tally()
        return rows.cumsum(), right.cumsum()

    def point(self, gate: int) -> Point:
        covered, right = self.cumulative
        cut = self.cut(gate)
        return Point.of(cut, cut, self.rows, int(covered[gate]), int(right[gate]))

    def at(self, threshold: float) -> Point:
        """Measure the gate at any threshold, observed or not."""
        if (gate := self.gate_at(threshold)) < 0:
            return Point.of(threshold, threshold, self.rows, 0, 0)
        return replace(self.point(gate), threshold=threshold)

    def by_hand(self, threshold: float) -> Point:
        """Measure as `at` does, but lower the threshold by a hair where a plain `>=` would split its tie."""
        point = self.at(threshold)
        return replace(point, threshold=min(threshold, point.cut))

    def knows(self, threshold: float) -> bool:
        """Say whether every row that a threshold would cover is labeled."""
        return round(threshold, _TIE_DECIMALS) > round(self.sample.limit, _TIE_DECIMALS)

    def gate_at(self, threshold: float) -> int:
        """Find the loosest gate at or above `threshold`, or -1 where it covers nothing."""
        return int(np.searchsorted(-self.values, -round(threshold, _TIE_DECIMALS), side="right")) - 1

    def ties_of(self, confidences: Floats) -> Ints:
        """Find the tie of each of the sample's confidences. Those that no gate covers come after the last."""
        return np.searchsorted(-self.values, -np.round(confidences, _TIE_DECIMALS))

    def spread(self, most: int) -> list[int]:
        """Choose at most `most` gates, spaced evenly by coverage."""
        if len(self) <= most:
            return list(range(len(self)))
        covered = self.cumulative[0]
        return [int(gate) for gate in np.unique(np.searchsorted(covered, np.linspace(1, covered[-1], most)))]

    def cut(self, gate: int) -> float:
        """Give the number to publish: as short as it can be while a plain `>=` selects exactly this gate's rows.

        A Noul gate of 0.9 becomes 0.8999, since `abs(0.95 - 0.5) * 2` falls just short of 0.9.
        """
        least, most = self._extremes
        lowest = float(least[gate])
        excluded = float(most[gate + 1]) if gate + 1 < len(self) else self.sample.limit
        if self.sample.kind == "noul":
            # Later traffic has both sides of the tie, even where the sample has one.
            sides = (round(0.5 + sign * float(self.values[gate]) / 2, _TIE_DECIMALS + 1) for sign in (1, -1))
            mirrored = min(lowest, *map(noul_confidence, sides))
            lowest = mirrored if mirrored > excluded else lowest
        for decimals in range(4, 16):
            cut = round(lowest, decimals)
            if cut > lowest:
                cut = round(cut - 10.0**-decimals, decimals)
            if excluded < cut <= lowest:
                return cut
        return lowest

    @cached_property
    def _extremes(self) -> tuple[Floats, Floats]:
        least, most = np.full(len(self), math.inf), np.full(len(self), -math.inf)
        np.minimum.at(least, self.tie_of, self.sample.confidence)
        np.maximum.at(most, self.tie_of, self.sample.confidence)
        return least, most
