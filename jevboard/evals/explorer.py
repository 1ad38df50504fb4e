"""Looking inside one gate: where its accuracy is uneven."""

from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Ints, totals
from jevboard.evals.intervals import Share, clearly_under
from jevboard.evals.outcomes import Gated
from jevboard.evals.slices import Slicing, largest


@dataclass(frozen=True)
class Part:
    """A group's `rows`, scored or not, and its accuracy on those that the gate covers.

    `under_target` is true when the whole 95% range of that accuracy lies under the target, on more than a handful.
    """

    name: str
    rows: int
    accuracy: Share
    under_target: bool


def breakdown(
    gated: Gated,
    groups: Slicing,
    cut: float,
    tolerance: int,
    target: float | None,
    most: int,
    unscored: Ints | None = None,
) -> list[Part]:
    """List the groups that a gate covers rows of: those under the target first, then the largest, `most` in all.

    `unscored` indexes the run's further rows that coverage is a share of. A row with a negative code is in no group.
    """
    codes, size = groups.codes[gated.index], len(groups.names)
    counted = codes if unscored is None else np.concatenate([codes, groups.codes[unscored]])
    covered = gated.sample.confidence >= cut
    rows, taken = np.bincount(counted[counted >= 0], minlength=size), totals(codes, covered, size)
    right = totals(codes, covered & gated.sample.correct(tolerance), size)
    parts = []
    for code in largest(codes[covered], 5000):
        accuracy = Share.of(right[code], taken[code])
        under = target is not None and clearly_under(accuracy, target)
        parts.append(Part(groups.names[code], int(rows[code]), accuracy, under))
    return sorted(parts, key=lambda part: not part.under_target)[:most]
