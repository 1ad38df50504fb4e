"""Whether the errors that somebody happened to report are alone more than a promise allows.

Every acted row counts, and one that no outcome contradicts counts as right. So the true errors are at least these, and
the test can only understate a fall. It is the Shiryaev-Roberts procedure over days, as in `running`: it may be repeated
after every outcome, and while the promise is kept its chance of a false alarm in a year is at most 1%.
"""

from collections.abc import Sequence

import numpy as np

# How far the error rate may be over the allowed one. With every decision counted, even small excesses can be shown.
_EXCESSES = (0.0025, 0.01, 0.025, 0.05, 0.10, 0.25)
_ODDS = 100  # against a false alarm in a year
_DAYS_A_YEAR = 365


def disproving_days(floor: float, acted: Sequence[int], contradicted: Sequence[int], among: int = 1) -> slice | None:
    """Find the latest run of days whose contradicted rows disprove the floor, as a slice of the two daily counts.

    The days after it may hide the fall, since their outcomes have not come in yet. The floor is one `among`
    so many, which share the chance of a false alarm.

    >>> disproving_days(0.95, [1000, 1000, 1000], [10, 90, 0])
    slice(1, 2, None)
    >>> disproving_days(0.95, [1000, 1000, 1000], [10, 60, 0]) is None
    True
    """
    allowed = 1 - floor
    worse = np.array([allowed + excess for excess in _EXCESSES if allowed + excess < 1])
    if allowed <= 0 or not len(worse) or not len(acted):
        return None
    wrong, right = np.array(contradicted), np.array(acted) - np.array(contradicted)
    # Each day's log likelihood ratio, for each worse rate against the allowed one.
    daily = np.outer(wrong, np.log(worse / allowed)) + np.outer(right, np.log((1 - worse) / floor))
    for last in reversed(range(len(daily))):
        # A day that shows no excess of its own adds nothing new, however strong the evidence before it.
        if wrong[last] <= allowed * acted[last]:
            continue
        since = daily[last::-1].cumsum(axis=0)  # from each earlier day up to this one
        if np.logaddexp.reduce(since, axis=None) >= np.log(_ODDS * _DAYS_A_YEAR * len(worse) * among):
            return slice(last - int(since.max(axis=1).argmax()), last + 1)
    return None
