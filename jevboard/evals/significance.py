"""The statistical tests behind a drift check and a comparison.

They sum their own tails, since importing SciPy takes longer than a whole `jevboard check`.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping

import numpy as np

from jevboard.evals.arrays import Floats

POWER = 0.8


def fisher_rise(hits_then: int, n_then: int, hits_now: int, n_now: int) -> float:
    """Return Fisher's one-sided p-value that the share of hits is higher now than it was."""
    hits = hits_then + hits_now
    if n_then == 0 or n_now == 0:
        return 1.0
    # Further than this from the mean, the chances are too small for a float.
    mean, reach = hits * n_now // (n_then + n_now), 20 * math.isqrt(min(hits, n_now, n_then)) + 40
    least = max(0, hits - n_then, mean - reach)
    k = np.arange(least, min(hits, n_now, mean + reach), dtype=np.float64)
    return _upper_tail((hits - k) * (n_now - k) / ((k + 1) * (n_then - hits + k + 1)), hits_now - least)


def binomial_rise(hits: int, n: int, share: float) -> float:
    """Return the exact one-sided p-value that the true share of hits is above `share`.

    >>> round(binomial_rise(2, 3, 0.5), 6)
    0.5
    """
    if not 0 < share < 1:
        return float(hits <= n * share)
    # By Bernstein's inequality, the chances further than this from the mean are too small for a float.
    mean, reach = int(n * share), int(40 * math.sqrt(n * share * (1 - share))) + 500
    least = max(0, mean - reach)
    k = np.arange(least, min(n, mean + reach), dtype=np.float64)
    return _upper_tail((n - k) / (k + 1) * (share / (1 - share)), hits - least)


def _upper_tail(ratios: Floats, first: int) -> float:
    """Return the chance of outcome number `first` or a later one, given each outcome's chance over the one before."""
    log_chances = np.concatenate([[0.0], np.log(ratios).cumsum()])
    chances = np.exp(log_chances - log_chances.max())
    return float(chances[max(first, 0) :].sum() / chances.sum())


def holm(p_values: Mapping[str, float], level: float) -> set[str]:
    """Return the names rejected by Holm's step-down procedure, with at most `level` chance of any false one."""
    rejected: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > level / (len(p_values) - len(rejected)):
            break
        rejected.add(name)
    return rejected


def classic_drift(recorded: float, errors: int, covered: int) -> bool:
    """Apply jev-eval's rule: is the accuracy more than two standard errors under the recorded figure?"""
    return (covered - errors) / covered < recorded - 2 * math.sqrt(recorded * (1 - recorded) / covered)


def detectable_drop(recorded: float, covered: int, alarms: Callable[[int], bool]) -> float | None:
    """Return the smallest fall in accuracy that a rule would catch four times in five on `covered` rows.

    `alarms` says whether the rule fires at a number of errors. If it never does, the result is None.
    """
    errors = bisect_left(range(covered + 1), True, lo=1, key=alarms)
    if errors > covered:
        return None
    steps = 2**32
    error_rate = bisect_left(range(steps), POWER, key=lambda step: binomial_rise(errors, covered, step / steps)) / steps
    return max(0.0, error_rate - (1 - recorded))
