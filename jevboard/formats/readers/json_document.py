"""Streaming the rows of one JSON document, in any of its shapes. No shape is held in memory whole."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from typing import Any, TextIO

from jevboard.formats.limits import MAX_ROW_CHARS
from jevboard.formats.problems import Findings, quoted, refusal
from jevboard.formats.readers.header import Grid
from jevboard.formats.readers.json_records import Cursor, not_an_object, spread_values
from jevboard.formats.readers.json_shapes import Form, Shape
from jevboard.formats.readers.layout import Records, check_header, check_width
from jevboard.formats.readers.records import Reader
from jevboard.formats.spelling import text_of
from jevboard.formats.spool import Spool

Opener = Callable[[], AbstractContextManager[TextIO]]

_BATCH_BYTES = 2**15
_UNEVEN = "The columns do not hold the same rows in the same order. Save the file with a record for each row."


def document_reader(text: Opener, shape: Shape, *, one_line: bool) -> Reader:
    """Make a reader for the rows of one JSON document.

    Where lines do not tell rows apart, a row's line is its number.
    """
    if shape.form is Form.COLUMNS:
        return _by_column(text, shape)
    return _split(text, shape, one_line) if shape.form is Form.SPLIT else _by_row(text, shape, one_line)


def grid(text: Opener, path: tuple[str, ...], findings: Findings) -> Grid:
    """Read an array of arrays as a table, like a CSV. Its rows go by their numbers."""
    with _at(text, path) as cursor:
        for number, (*_, row) in enumerate(_entries(cursor) if path else spread_values(cursor, findings), 1):
            if type(row) is list:
                yield number, ["" if cell is None else text_of(cell) for cell in row]
            else:
                findings.add(number, f"The row must be a list of cells, as the first is, not {quoted(row)}.")


@contextmanager
def _at(text: Opener, path: Iterable[str]) -> Iterator[Cursor]:
    with text() as opened:
        cursor = Cursor(opened)
        for step in path:
            for key in cursor.members():
                if key == step:
                    break
                cursor.skip()
        yield cursor


def _entries(cursor: Cursor) -> Iterator[tuple[str | None, int, Any]]:
    """Yield the key, line and value of each member of an object. The items of a list have no key."""
    for key in cursor.members() if cursor.peek() == "{" else cursor.items():
        yield key, cursor.line, cursor.value()


def _with_id(record: dict[str, Any], identity: Any) -> dict[str, Any]:
    meta = record.get("meta") or {}
    if type(meta) is not dict or text_of(record.get("id")) == text_of(identity):
        return record
    return record | {"meta": {"key" if "id" in record or "id" in meta else "id": identity} | meta}


def _by_row(text: Opener, shape: Shape, one_line: bool) -> Reader:
    def records(findings: Findings) -> Records:
        findings.by_record = one_line
        with _at(text, shape.path) as cursor:
            for number, (key, start, record) in enumerate(_entries(cursor), 1):
                line = number if one_line else start
                if type(record) is dict:
                    yield line, _with_id(record, key) if shape.has_ids else record
                else:
                    findings.add(line, not_an_object(record))

    return records


def _split(text: Opener, shape: Shape, one_line: bool) -> Reader:
    with _at(text, (*shape.path[:-1], "columns")) as cursor:
        names = list(map(text_of, cursor.value()))
    check_header(names)
    index = _Columns()
    if shape.has_ids:
        with _at(text, (*shape.path[:-1], "index")) as cursor:
            index.add(value for _, _, value in _entries(cursor))

    def records(findings: Findings) -> Records:
        findings.by_record = one_line
        ids = chain(*index.cells())
        with _at(text, shape.path) as cursor:
            for number, (_, start, cells) in enumerate(_entries(cursor), 1):
                line, identity = number if one_line else start, next(ids, None)
                if type(cells) is not list or len(cells) != len(names):
                    findings.add(line, f"The row must be a list of {len(names)} cells, not {quoted(cells)}.")
                else:
                    record = dict(zip(names, cells, strict=True))
                    yield line, record if identity is None else _with_id(record, identity)

    return records


def _by_column(text: Opener, shape: Shape) -> Reader:
    names, columns = [], _Columns()
    with _at(text, shape.path) as cursor:
        for name in cursor.members():
            names.append(name)
            check_width(len(names), None)
            if cursor.peek() not in ("{", "["):
                raise refusal(f"The column {quoted(name)} holds no cells. Remove it.", cursor.line)
            columns.add((key, value) for key, _, value in _entries(cursor))
    check_header(names)

    def records(findings: Findings) -> Records:
        """Read columns as records. The fullest column has every row's key, and the others may leave some out."""
        findings.by_record = True
        cells = columns.cells()
        heads, fullest = [next(column, None) for column in cells], columns.lengths.index(max(columns.lengths))
        for line in range(1, columns.lengths[fullest] + 1):
            key, record = (heads[fullest] or [None])[0], dict.fromkeys(names)
            for index, head in enumerate(heads):
                if head and head[0] == key:
                    record[names[index]], heads[index] = head[1], next(cells[index], None)
                elif key is None:
                    raise refusal(_UNEVEN, line)
            yield line, _with_id(record, key) if shape.has_ids else record
        if any(heads):
            raise refusal(_UNEVEN)

    return records


class _Columns:
    """Columns that come one after the other, set aside to be read side by side."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._batches: list[range] = []  # where each column's are in the spool
        self.lengths: list[int] = []
        self._widest = 0  # what reading may hold at once

    def add(self, cells: Iterable[Any]) -> None:
        start, batch, size, largest = len(self._spool), [], 0, 0
        self.lengths.append(0)
        for cell in cells:
            self.lengths[-1] += 1
            batch.append(cell)
            size += len(marshal.dumps(cell))
            if size > _BATCH_BYTES:
                self._spool.append(batch)
                batch, size, largest = [], 0, max(largest, size)
        self._spool.append(batch)
        self._batches.append(range(start, len(self._spool)))
        self._widest += largest - 4 * _BATCH_BYTES
        if self._widest > MAX_ROW_CHARS:
            raise refusal(f"The longest cells of the columns add up to more than {MAX_ROW_CHARS:,} characters.")

    def cells(self) -> list[Iterator[Any]]:
        return [chain.from_iterable(map(self._spool.__getitem__, batches)) for batches in self._batches]
