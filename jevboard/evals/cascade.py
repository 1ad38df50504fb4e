"""Jev and then a fallback, which takes the rows that a gate escalates, and errs and costs money too."""

from dataclasses import dataclass, replace

import numpy as np

from jevboard.evals.arrays import Mask
from jevboard.evals.curves import Curve
from jevboard.evals.intervals import Range, wilson
from jevboard.evals.samples import NEVER, WRONG, Sample


@dataclass(frozen=True)
class System:
    """The whole at one threshold, or with None one of the two alone. `cost` is in dollars for 1,000 rows."""

    threshold: float | None
    coverage: float
    accuracy: float
    accuracy_range: Range
    cost: float


class Cascade:
    """`sample` has an entry for each scored row. Its unscored rows are escalated at every gate. Prices are for one row.

    `fallback` is whether it is right on each scored row and then on each unscored one. Or it is an accuracy that is
    taken to hold on any rows, and so adds nothing to the range. Jev is paid for every row, and the fallback for those
    that are escalated.
    """

    def __init__(
        self, sample: Sample, fallback: Mask | float, jev_price: float, fallback_price: float, tolerance: int = 0
    ) -> None:
        self._sample, self._n, self._right = sample, sample.all_rows, int(sample.correct(tolerance).sum())
        self._jev_price, self._fallback_price = jev_price, fallback_price
        self.curve = Curve(sample.merged(), tolerance)
        self._covered, self._covered_right = (np.append(0, tally) for tally in self.curve.cumulative)
        self._measured = isinstance(fallback, np.ndarray)
        # For gate -1 and each after it, the escalated rows that the fallback gets right.
        if isinstance(fallback, np.ndarray):
            theirs = replace(sample, miss=np.where(fallback[: sample.rows], 0, WRONG).astype(np.uint8))
            self._rescued = fallback.sum() - np.append(0.0, Curve(theirs.merged()).cumulative[1])
        else:
            self._rescued = fallback * (self._n - self._covered)

    def at(self, gate: int) -> System:
        """Return what the whole system does at a gate. Gate -1 asks Jev, and then escalates everything."""
        n, covered, right = self._n, int(self._covered[gate + 1]), int(self._covered_right[gate + 1])
        rescued = float(self._rescued[gate + 1])
        low, high = ((edge * covered + rescued) / n for edge in wilson(right, covered))
        return System(
            self.curve.cut(gate) if gate >= 0 else None,
            covered / n,
            (right + rescued) / n,
            wilson(right + rescued, n) if self._measured else (low, high),
            1000 * (self._jev_price + self._fallback_price * (n - covered) / n),
        )

    @property
    def jev_alone(self) -> System | None:
        """Return what Jev does with no fallback, where an unanswered row is wrong.

        If the escalated rows have no labels, return None.
        """
        if self._sample.limit != NEVER:
            return None
        n, right = self._n, self._right
        return System(None, self._sample.rows / n, right / n, wilson(right, n), 1000 * self._jev_price)

    @property
    def fallback_alone(self) -> System:
        return replace(self.at(-1), cost=1000 * self._fallback_price)

    def cheapest(self, target: float) -> int | None:
        """Find the loosest gate at which the whole system reaches the target. Any stricter gate can only cost more."""
        meeting = np.flatnonzero((self._covered_right + self._rescued)[1:] >= target * self._n - 1e-9)
        return int(meeting[-1]) if len(meeting) else None

    @property
    def most_accurate(self) -> int:
        """Find the gate at which the whole system is most accurate. Among equals, take the loosest."""
        right = np.round(self._covered_right + self._rescued, 9)[1:]
        return int(np.flatnonzero(right == right.max())[-1])
