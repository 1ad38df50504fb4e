"""Rows in bulk. Most rows have the labels and the meta of many others, so those are packed and dealt with once."""

import marshal
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from jevboard.formats.census import Census
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spool import Spool

_BATCH_ROWS = 1_000
_BATCH_BYTES = 2**21
_PROGRESS_ROWS = 10_000


class RowBatch(NamedTuple):
    """A list for each part of the rows. Labels and meta are packed: equal bytes mean the same values and types."""

    states: list[Any]
    labels: list[bytes]
    meta: list[bytes]
    lines: list[int | None]


def _pack(value: Any) -> bytes:
    # Later versions write a value differently according to what else refers to it.
    return marshal.dumps(value, 2)


def unpack(packed: bytes) -> dict[str, Any]:
    record: dict[str, Any] = marshal.loads(packed)
    return record


def batches(rows: Iterable[LabeledRow]) -> Iterator[RowBatch]:
    """Group a file's rows into batches that are small in memory, however long or wide each row is."""
    batch, room = RowBatch([], [], [], []), _BATCH_BYTES
    for row in rows:
        state, labels, meta = row.state, _pack(row.labels), _pack(row.meta)
        batch.states.append(state)
        batch.labels.append(labels)
        batch.meta.append(meta)
        batch.lines.append(row.line)
        room -= len(state if type(state) is str else _pack(state)) + len(labels) + len(meta)
        if len(batch.lines) == _BATCH_ROWS or room < 0:
            yield batch
            batch, room = RowBatch([], [], [], []), _BATCH_BYTES
    if batch.lines:
        yield batch


class SpooledRows:
    """A file's rows, set aside as they are read, and their census."""

    def __init__(self) -> None:
        self.census, self._spool = Census(), Spool()

    def add(self, batch: RowBatch, progress: Callable[[int], None]) -> None:
        """Take in more rows. Now and then `progress` hears how many there are."""
        self.census.extend(batch.states, _distinct(batch.labels), _distinct(batch.meta))
        self._spool.append(tuple(batch))
        if self.census.rows % _PROGRESS_ROWS < len(batch.lines):
            progress(self.census.rows)

    def batches(self) -> Iterator[RowBatch]:
        return map(RowBatch._make, self._spool)

    def rows(self, labels_in: Callable[[bytes], dict[str, Any]] = unpack) -> Iterator[LabeledRow]:
        for states, labels, meta, lines in self.batches():
            yield from map(LabeledRow, states, map(labels_in, labels), map(unpack, meta), lines)


def _distinct(packed: list[bytes]) -> list[tuple[dict[str, Any], int]]:
    """Return each different record, with how many rows have it."""
    return [(unpack(one), rows) for one, rows in Counter(packed).items()]
