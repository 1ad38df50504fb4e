"""How many labels certifying a target takes: before there are any, and beyond those that a sample has."""

import math
from dataclasses import dataclass, replace

import numpy as np

from jevboard.evals.arrays import Floats, Ints
from jevboard.evals.curves import Curve
from jevboard.evals.picks import STARTS, Certified, pick_one

COVERAGE = STARTS[-1]
CHANCE = 0.8
_ERROR_SHARES = (0.0, 0.25, 0.5)  # of the errors that the target allows
_GROWTH = 1.08 ** np.arange(1, 61)  # up to a hundred times the rows
_AT_ONCE = 2000  # gates, over all the growths that are tried together


@dataclass(frozen=True)
class Need:
    """With `labels`, a gate that covers COVERAGE of the rows at a true `accuracy` is certified with CHANCE or more."""

    accuracy: float
    labels: int


def labels_needed(target: float, level: float = 0.95) -> list[Need]:
    """Say how many labels would certify a gate that makes none, a quarter or a half of the errors allowed."""
    rates = [(1 - target) * share for share in _ERROR_SHARES]
    return [Need(round(1 - rate, 9), _rounded_up(_covered(target, level, rate) / COVERAGE)) for rate in rates]


def _covered(target: float, level: float, rate: float) -> int:
    """Return the fewest covered rows with which the test at one start passes often enough."""
    from scipy.special import bdtr, bdtrin  # a third of a second to import

    errors = np.arange(200)
    rows = np.ceil(bdtrin(errors, (1 - level) / len(STARTS), 1 - target)).astype(int)  # that pass with so many errors
    return int(rows[np.argmax(bdtr(errors, rows, rate) >= CHANCE)])


@dataclass(frozen=True)
class Shortfall:
    """`best_target` is the highest that can be certified now.

    `more_labels` is about how many more would certify the target if they looked like these. It is None where
    a hundred times the rows would not.
    """

    best_target: float | None
    more_labels: int | None


def shortfall(curve: Curve, pick: Certified) -> Shortfall:
    rows, right = curve.tally(curve.sample.first)
    return Shortfall(_best_target(pick, curve.values, rows, right), _more_labels(pick, curve.values, rows, right))


def _best_target(pick: Certified, values: Floats, rows: Ints, right: Ints) -> float | None:
    passes, fails = 0, math.ceil(pick.target * 1000)
    while fails - passes > 1:
        middle = (passes + fails) // 2
        if pick_one(replace(pick, target=middle / 1000), values, rows, right) is None:
            fails = middle
        else:
            passes = middle
    return passes / 1000 or None


def _more_labels(pick: Certified, values: Floats, rows: Ints, right: Ints) -> int | None:
    covered, errors = rows.cumsum(), (rows - right).cumsum()
    if not (errors < covered * (1 - pick.target)).any():
        return None
    step = max(1, _AT_ONCE // len(values))
    for growths in np.split(_GROWTH, range(step, len(_GROWTH), step)):
        more_rows, more_errors = (
            np.diff(np.rint(np.outer(growths, total)), prepend=0).astype(int) for total in (covered, errors)
        )
        for growth in growths[pick(values, more_rows, more_rows - more_errors) >= 0]:
            return _rounded_up(int(covered[-1] * (growth - 1)) + 1)
    return None


def _rounded_up(labels: float) -> int:
    step: int = 10 ** max(len(str(int(labels))) - 2, 1)
    return math.ceil(labels / step) * step
