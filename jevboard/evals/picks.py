"""Ways to pick a gate.

A pick takes rows and right rows for each tie, strictest first, with one line for each of many samples, and returns each
sample's gate, or -1 for none. Only a tie that has rows can be picked, and none under the pick's `lowest`.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask

STARTS = (0.1, 0.3, 0.6)


def _loosest(allowed: Mask) -> Ints:
    return np.where(allowed.any(axis=1), allowed.shape[1] - 1 - allowed[:, ::-1].argmax(axis=1), -1)


def _strictest(allowed: Mask, otherwise: int = -1) -> Ints:
    return np.where(allowed.any(axis=1), allowed.argmax(axis=1), otherwise)


@dataclass(frozen=True)
class TargetAccuracy:
    """The loosest gate whose accuracy on the sample reaches the target."""

    target: float
    lowest: float = 0.0
    each_state_once: ClassVar[bool] = False

    def __call__(self, values: Floats, rows: Ints, right: Ints) -> Ints:
        accuracy = right.cumsum(axis=1) / np.maximum(rows.cumsum(axis=1), 1)
        return _loosest((rows > 0) & (accuracy >= self.target) & (values >= self.lowest))


@dataclass(frozen=True)
class MaxEscalation:
    """The strictest gate that escalates at most this share of the rows."""

    share: float
    lowest: float = 0.0
    each_state_once: ClassVar[bool] = False

    def __call__(self, values: Floats, rows: Ints, right: Ints) -> Ints:
        covered = rows.cumsum(axis=1)
        enough = covered / np.maximum(covered[:, -1:], 1) >= 1 - self.share - 1e-12
        return _strictest((rows > 0) & enough & (values >= self.lowest))


@dataclass(frozen=True)
class Certified:
    """The loosest gate that is at least `target` accurate with confidence `level`.

    Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021) with exact binomial tails and three
    fixed sequences. A third of 1 − level is placed at each of the first gates that cover 10%, 30% and 60% of the rows
    with a confidence of `shares_from` or more. What is placed is carried down while gates pass, and lost at a failure.
    """

    target: float
    level: float
    shares_from: float = 0.0
    lowest: float = 0.0
    each_state_once: ClassVar[bool] = True

    @property
    def fewest(self) -> int:
        """The fewest rows that could pass with no error."""
        return math.ceil(math.log((1 - self.level) / len(STARTS)) / math.log(self.target))

    def __call__(self, values: Floats, rows: Ints, right: Ints) -> Ints:
        return _loosest(self.passing(values, rows, right))

    def passing(self, values: Floats, rows: Ints, right: Ints) -> Mask:
        """Mark every certified gate. The confidence is for all of them at once, so any may be chosen afterwards."""
        if self.target >= 1:
            return np.zeros(rows.shape, np.bool_)
        covered, errors = rows.cumsum(axis=1), (rows - right).cumsum(axis=1)
        stake = (1 - self.level) / len(STARTS)
        p_values = self._p_values(covered, errors, stake)
        base = rows[:, values >= self.shares_from].sum(axis=1, keepdims=True)
        end = rows.shape[1]
        starts = [_strictest(covered >= np.maximum(share * base - 1e-9, self.fewest), end)[:, None] for share in STARTS]

        gates = np.arange(end)
        certified = np.zeros(rows.shape, np.bool_)
        carried = np.zeros((len(rows), 1))
        for start, stop in zip(starts, [*starts[1:], np.full_like(starts[0], end)], strict=True):
            carried = carried + stake
            stretch = (gates >= start) & (gates < stop)
            failure = _strictest(stretch & ~(p_values <= carried), end)[:, None]
            certified |= stretch & (gates < failure)
            carried = np.where(failure == end, carried, 0.0)
        return certified & (rows > 0) & (values >= self.lowest)

    def _p_values(self, covered: Ints, errors: Ints, stake: float) -> Floats:
        """Return each gate's binomial tail. Tails are slow, so they are worked out only where they can decide.

        A gate under the target on the sample has a tail above a half, and gets 1. One that Hoeffding's bound puts
        within the smallest stake gets 0.
        """
        from scipy.special import bdtr  # a third of a second to import

        spare = covered * (1 - self.target) - errors
        p_values = np.where(spare < 0, 1.0, 0.0)
        close = (spare >= 0) & (2 * spare**2 <= -math.log(stake) * covered)
        p_values[close] = bdtr(errors[close], covered[close], 1 - self.target)
        return p_values


Pick = TargetAccuracy | MaxEscalation | Certified


def pick_one(pick: Pick, values: Floats, rows: Ints, right: Ints) -> int | None:
    """Pick the gate for a single sample, or return None if no gate meets the goal."""
    gate = int(pick(values, rows[None], right[None])[0]) if len(values) else -1
    return None if gate < 0 else gate
