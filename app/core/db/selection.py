"""Which of a dataset's rows a run has, and the column type that stores it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain

import numpy as np
from sqlalchemy import Dialect, Text, TypeDecorator

from jevboard.evals.arrays import Mask
from jevboard.formats.hashes import to_json


@dataclass(frozen=True)
class Selection:
    """Positions in a dataset, kept as stretches so that a million rows in a row take one number.

    From `start`, `lengths` count in turn the rows that are taken and the rows that are passed over.
    `seal_id` is the seal that was in force when the rows were chosen.

    >>> Selection(10, [2, 3, 1]).positions
    [10, 11, 15]
    """

    start: int
    lengths: list[int]
    seal_id: int | None = None

    @classmethod
    def of(cls, positions: Sequence[int], seal_id: int | None = None) -> "Selection":
        """Select these positions, given in any order."""
        if isinstance(positions, range) or not positions:
            return cls(positions[0] if positions else 0, [len(positions)], seal_id)
        start = min(positions)
        taken = np.zeros(max(positions) - start + 1, np.bool_)
        taken[np.array(positions) - start] = True
        return cls(start, _lengths_of(taken), seal_id)

    def without(self, positions: Collection[int]) -> "Selection":
        """Pass over these positions too. The span stays as it is."""
        span = self.span
        if not (inside := [position - self.start for position in positions if position in span]):
            return self
        taken = np.repeat(np.arange(len(self.lengths)) % 2 == 0, self.lengths)
        taken[inside] = False
        return Selection(self.start, _lengths_of(taken), self.seal_id)

    def __len__(self) -> int:
        return sum(self.lengths[::2])

    @property
    def span(self) -> range:
        """The positions that are taken together with those that are passed over."""
        return range(self.start, self.start + sum(self.lengths))

    @cached_property
    def positions(self) -> Sequence[int]:
        """The positions that are taken, in ascending order. They are a `range` if they have no gap."""
        edges = list(accumulate(self.lengths, initial=self.start))
        stretches = list(filter(None, map(range, edges[::2], edges[1::2])))
        return stretches[0] if len(stretches) == 1 else list(chain.from_iterable(stretches))


def _lengths_of(taken: Mask) -> list[int]:
    turns = np.flatnonzero(np.diff(taken, prepend=True))
    lengths: list[int] = np.diff(turns, prepend=0, append=len(taken)).tolist()
    return lengths


class SelectionText(TypeDecorator[Selection]):
    """A Selection, stored as JSON."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Selection | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return to_json({"start": value.start, "lengths": value.lengths, "seal_id": value.seal_id})

    def process_result_value(self, value: str | None, dialect: Dialect) -> Selection | None:
        return None if value is None else Selection(**json.loads(value))
