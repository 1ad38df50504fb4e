"""Walking a run's rows, whose positions ascend but need not be next to one another."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence

import numpy as np
from sqlalchemy import ColumnElement

from app.core.db.engine import among
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.runs import Run, RunRow
from app.data.datasets.rows import PAGE_ROWS
from jevboard.evals.arrays import Ints


def pages_of(run: Run, size: int = PAGE_ROWS, start: int = 0) -> list[Sequence[int]]:
    """Split a run's positions from `start` on into pages, none of which is empty."""
    positions = run.positions
    return [positions[first : first + size] for first in range(bisect_left(positions, start), len(positions), size)]


def rows_within(run_id: int, page: Sequence[int]) -> ColumnElement[bool]:
    """Match the rows that a run has stored from the first position of a page to its last."""
    return (RunRow.run_id == run_id) & RunRow.position.between(page[0], page[-1])


def rows_at(run: Run, positions: Collection[int]) -> ColumnElement[bool]:
    """Match the rows that a run has or shares at some positions."""
    return (RunRow.run_id == run.rows_id) & among(RunRow.position.expression, positions)


def state_length_bound(version: DatasetVersion) -> Callable[[int], int]:
    """Return a function that gives at least the length of the state at a position, without reading the state."""
    longest: dict[int, int] = {number - 1: chars for chars, number in version.census["longest"]}
    any_other = min(longest.values(), default=0)
    return lambda position: longest.get(position, any_other)


def index_of(run: Run, positions: Ints) -> Ints:
    """Find where some of a run's positions are among all of its positions."""
    own = run.positions
    return positions - own.start if isinstance(own, range) else np.searchsorted(own, positions).astype(np.int32)


def positions_in(run: Run, positions: Ints) -> Ints:
    """Keep the positions that the run has."""
    own = run.positions
    inside = (positions >= own.start) & (positions < own.stop) if isinstance(own, range) else np.isin(positions, own)
    return positions[inside]


def as_array(run: Run) -> Ints:
    own = run.positions
    return np.arange(own.start, own.stop) if isinstance(own, range) else np.array(own, np.int32)
