"""How many labels certifying a target takes, as far as that can be said before there are any."""

import math
from dataclasses import dataclass

import numpy as np

from jevboard.evals.picks import STARTS

COVERAGE = STARTS[-1]
CHANCE = 0.8
_ERROR_SHARES = (0.0, 0.25, 0.5)  # of the errors that the target allows


@dataclass(frozen=True)
class Need:
    """With `labels`, a gate that covers COVERAGE of the rows at a true `accuracy` is certified with CHANCE or more."""

    accuracy: float
    labels: int


def labels_needed(target: float, level: float = 0.95) -> list[Need]:
    """Say how many labels would certify a gate that is never wrong, and gates that make a quarter and a half of the
    errors allowed.
    """
    rates = [(1 - target) * share for share in _ERROR_SHARES]
    return [Need(round(1 - rate, 9), _rounded_up(_covered(target, level, rate) / COVERAGE)) for rate in rates]


def _covered(target: float, level: float, rate: float) -> int:
    """Return the fewest covered rows with which the test at one start passes often enough."""
    from scipy.special import bdtr, bdtrin  # a third of a second to import

    errors = np.arange(200)
    rows = np.ceil(bdtrin(errors, (1 - level) / len(STARTS), 1 - target)).astype(int)  # that pass with so many errors
    return int(rows[np.argmax(bdtr(errors, rows, rate) >= CHANCE)])


def _rounded_up(labels: float) -> int:
    step: int = 10 ** max(len(str(int(labels))) - 2, 1)
    return math.ceil(labels / step) * step
