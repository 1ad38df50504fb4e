"""Looking inside one gate: where its accuracy is uneven."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Ints, totals
from jevboard.evals.intervals import Share, clearly_under
from jevboard.evals.outcomes import Gated
from jevboard.evals.slices import Slicing, largest

MOST_GROUPS = 300
_MOST_JUDGED = 5000  # of one field's largest slices


@dataclass(frozen=True)
class Group:
    """The rows with one predicted option of the question `of`, or in one slice of the field `of`.

    `rows` counts the unanswered and unlabeled ones that the gate's coverage counts too.
    `accuracy` is on those that the gate covers. `under_target` says that its whole 95% range is under the target.
    """

    of: str
    name: str
    rows: int
    accuracy: Share
    under_target: bool


def breakdown(
    gated: Gated, slicings: Mapping[str, Slicing], cut: float, tolerance: int, target: float | None, unscored: Ints
) -> list[Group]:
    """List the groups that a gate covers rows of. The clearest shortfalls come first, and the rest by field and size.

    `unscored` indexes the run's further rows that coverage is a share of. A row with a negative code is in no group.
    """
    covered, groups = gated.sample.confidence >= cut, []
    for of, slicing in slicings.items():
        codes, size = slicing.codes[gated.index], len(slicing.names)
        counted = np.concatenate([codes, slicing.codes[unscored]])
        rows, taken = np.bincount(counted[counted >= 0], minlength=size), totals(codes, covered, size)
        right = totals(codes, covered & gated.sample.correct(tolerance), size)
        for code in largest(codes[covered], _MOST_JUDGED):
            accuracy = Share.of(right[code], taken[code])
            under = target is not None and clearly_under(accuracy, target)
            groups.append(Group(of, slicing.names[code], int(rows[code]), accuracy, under))
    return sorted(groups, key=lambda group: group.accuracy.range[1] if group.under_target else 1)[:MOST_GROUPS]
