"""When a channel's traffic counts as stopped: after a day, and three times its longest silence of the 28 days before.

Only silences of over eight hours can lengthen the day, so the times of decisions are kept as the spells of traffic
between such silences. The result does not depend on the order in which decisions arrive. Times are Unix seconds.
"""

from collections.abc import Sequence
from itertools import pairwise

_DAY = 86_400
_REMEMBERED = 28 * _DAY
_TIMES_THE_LONGEST = 3
SHORT = _DAY / _TIMES_THE_LONGEST  # a silence up to this long ends no spell


def spells_with(spells: Sequence[Sequence[float]], moments: Sequence[float]) -> list[list[float]]:
    """Add some moments to the spells, each of which is its first and last moment, and forget the oldest."""
    merged: list[list[float]] = []
    for first, last in sorted([*map(tuple, spells), *zip(moments, moments, strict=True)]):
        if merged and first - merged[-1][1] <= SHORT:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return [spell for spell in merged if spell[1] >= merged[-1][1] - _REMEMBERED]


def silent_after(spells: Sequence[Sequence[float]]) -> float:
    """Give the moment from which the traffic counts as stopped, unless more comes.

    >>> silent_after(spells_with([], [0, 2 * _DAY])) / _DAY
    8.0
    """
    longest = max((after[0] - before[1] for before, after in pairwise(spells)), default=SHORT)
    return spells[-1][1] + _TIMES_THE_LONGEST * longest
