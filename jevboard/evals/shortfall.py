"""How far a sample is from certifying a target."""

import math
from dataclasses import dataclass, replace

import numpy as np

from jevboard.evals.arrays import Floats, Ints
from jevboard.evals.curves import Curve
from jevboard.evals.picks import Certified, pick_one

_GROWTH = 1.08 ** np.arange(1, 61)  # up to a hundred times the rows
_AT_ONCE = 2000  # gates, over all the growths that are tried together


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
            extra = int(covered[-1] * (growth - 1)) + 1
            unit = 10 ** max(len(str(extra)) - 2, 1)
            return int(math.ceil(extra / unit) * unit)
    return None
