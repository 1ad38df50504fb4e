"""Rows in bulk. Most rows have the labels and the meta of many others, so those are packed and dealt with once."""

import marshal
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from jevboard.formats.rows import LabeledRow

_BATCH_ROWS = 1_000
_BATCH_BYTES = 2**21
_IN_MEMORY_BYTES = 2**23


class RowBatch(NamedTuple):
    """A list for each part of the rows. Labels and meta are packed: equal bytes mean the same values and types."""

    states: list[Any]
    labels: list[bytes]
    meta: list[bytes]
    lines: list[int | None]

    def rows(self) -> Iterator[LabeledRow]:
        return map(LabeledRow, self.states, map(unpack, self.labels), map(unpack, self.meta), self.lines)


def _pack(value: Any) -> bytes:
    # Later versions write a value differently according to what else refers to it.
    return marshal.dumps(value, 2)


def unpack(packed: bytes) -> dict[str, Any]:
    record: dict[str, Any] = marshal.loads(packed)
    return record


def distinct(packed: list[bytes]) -> list[tuple[dict[str, Any], int]]:
    """Return each different record, with how many rows have it."""
    return [(unpack(one), rows) for one, rows in Counter(packed).items()]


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


class Spool:
    """Batches set aside in a file with no name, from which they are read far quicker than they are parsed."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int]] = []

    def append(self, batch: RowBatch) -> None:
        self._places.append((self._file.tell(), self._file.write(marshal.dumps(tuple(batch)))))

    def __iter__(self) -> Iterator[RowBatch]:
        for start, size in self._places:
            self._file.seek(start)
            yield RowBatch(*marshal.loads(self._file.read(size)))
