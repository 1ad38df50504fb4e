"""The tests behind a drift check."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping

import numpy as np

POWER = 0.8


def fisher_rise(hits_then: int, n_then: int, hits_now: int, n_now: int) -> float:
    """Fisher's one-sided p-value that the share of hits is higher now than it was.

    It sums the hypergeometric tail itself, since importing scipy.stats takes longer than a whole check.
    """
    hits = hits_then + hits_now
    if n_then == 0 or n_now == 0:
        return 1.0
    # Further than this from the mean, the chances are too small for a float.
    mean, reach = hits * n_now // (n_then + n_now), 20 * math.isqrt(min(hits, n_now, n_then)) + 40
    counts = np.arange(max(0, hits - n_then, mean - reach), min(hits, n_now, mean + reach) + 1, dtype=np.float64)
    k = counts[:-1]
    log_chances = np.cumsum(np.r_[0.0, np.log((hits - k) * (n_now - k) / ((k + 1) * (n_then - hits + k + 1)))])
    chances = np.exp(log_chances - log_chances.max())
    return float(chances[counts >= hits_now].sum() / chances.sum())


def binomial_rise(hits: int, n: int, share: float) -> float:
    """The exact one-sided p-value that the true share of hits is above `share`.

    >>> round(binomial_rise(2, 3, 0.5), 6)
    0.5
    """
    from scipy.special import bdtrc  # a third of a second to import

    return float(bdtrc(hits - 1, n, share)) if hits else 1.0


def holm(p_values: Mapping[str, float], level: float) -> set[str]:
    """The names rejected by Holm's step-down procedure, with at most `level` chance of any false one."""
    rejected: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > level / (len(p_values) - len(rejected)):
            break
        rejected.add(name)
    return rejected


def classic_drift(recorded: float, errors: int, covered: int) -> bool:
    """jev-eval's rule: accuracy is more than two standard errors under the recorded figure."""
    return (covered - errors) / covered < recorded - 2 * math.sqrt(recorded * (1 - recorded) / covered)


def detectable_drop(recorded: float, covered: int, alarms: Callable[[int], bool]) -> float | None:
    """The smallest fall in accuracy that a rule would catch four times in five on `covered` rows.

    `alarms` says whether the rule fires at a number of errors. None where it would not fire even on all.
    """
    from scipy.special import betaincinv  # a third of a second to import

    errors = bisect_left(range(covered + 1), True, lo=1, key=alarms)
    if errors > covered:
        return None
    return max(0.0, float(betaincinv(errors, covered - errors + 1, POWER)) - (1 - recorded))
