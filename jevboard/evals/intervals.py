"""A share with its range and its row count."""

import math
from dataclasses import dataclass

Z95 = 1.959963984540054
Range = tuple[float, float]
# Among many small groups, one or two misses would always make some look like a finding.
JUDGED_ROWS, JUDGED_MISSES = 10, 3


def wilson(hits: float, n: int) -> Range:
    """Return the 95% Wilson score range of `hits` in `n`. With no rows, the range is 0 to 1.

    >>> [round(edge, 4) for edge in wilson(8, 10)]
    [0.4902, 0.9433]
    """
    if n == 0:
        return 0.0, 1.0
    centre = (hits + Z95**2 / 2) / (n + Z95**2)
    half = Z95 * math.sqrt(hits * (n - hits) / n + Z95**2 / 4) / (n + Z95**2)
    return 0.0 if hits == 0 else centre - half, 1.0 if hits == n else centre + half


def ratio(hits: float, n: float) -> float | None:
    """Return `hits` as a share of `n`, or None if `n` is 0."""
    return float(hits / n) if n else None


@dataclass(frozen=True)
class Share:
    value: float | None
    range: Range
    hits: int
    n: int

    @classmethod
    def of(cls, hits: float, n: float) -> "Share":
        return cls(ratio(hits, n), wilson(int(hits), int(n)), int(hits), int(n))


def clearly_under(accuracy: Share, bar: float) -> bool:
    """Say whether a group's whole range is under the bar, on enough rows and misses to say so."""
    return accuracy.n >= JUDGED_ROWS and accuracy.n - accuracy.hits >= JUDGED_MISSES and accuracy.range[1] < bar


def rounded_down(share: float) -> float:
    """Round a share down to a tenth of a point."""
    return math.floor(round(share * 1000, 6)) / 1000


def outwards(limits: Range) -> Range:
    """Round a range outwards to a tenth of a point, so that it reaches a promise only where its bound does.

    >>> outwards((0.94999, 0.97001))
    (0.949, 0.971)
    """
    return rounded_down(limits[0]), abs(rounded_down(-limits[1]))
