"""Streaming the rows of one JSON document, in any of its shapes. No shape is held in memory whole."""

import marshal
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count, zip_longest
from tempfile import TemporaryFile
from typing import Any, TextIO

from jevboard.formats.limits import MAX_ROW_CHARS
from jevboard.formats.problems import Findings, quoted, refusal
from jevboard.formats.readers.json_records import Cursor, not_an_object
from jevboard.formats.readers.json_shapes import Form, Shape
from jevboard.formats.readers.layout import Records, check_header, check_width
from jevboard.formats.readers.records import Reader
from jevboard.formats.spelling import text_of

Opener = Callable[[], AbstractContextManager[TextIO]]

_BATCH_BYTES = 2**15
_UNEVEN = "The columns do not hold the same rows in the same order. Save the file with a record for each row."


def document_reader(text: Opener, shape: Shape, *, one_line: bool) -> Reader:
    """Where lines do not tell the rows apart, a row's line is its number."""
    if shape.form is Form.COLUMNS:
        return _by_column(text, shape)
    return _split(text, shape, one_line) if shape.form is Form.SPLIT else _by_row(text, shape, one_line)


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
    """The key, line and value of each member of an object. The items of a list have no key."""
    for key in cursor.members() if cursor.peek() == "{" else cursor.items():
        yield key, cursor.line, cursor.value()


def _with_id(record: dict[str, Any], identity: Any) -> dict[str, Any]:
    meta = record.get("meta") or {}
    if type(meta) is not dict or text_of(record.get("id")) == text_of(identity):
        return record
    return record | {"meta": {"key" if "id" in record or "id" in meta else "id": identity} | meta}


def _by_row(text: Opener, shape: Shape, one_line: bool) -> Reader:
    def records(findings: Findings) -> Records:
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
        ids = index.rows()
        with _at(text, shape.path) as cursor:
            for number, (_, start, cells) in enumerate(_entries(cursor), 1):
                line, identity = number if one_line else start, next(ids, None)
                if type(cells) is not list or len(cells) != len(names):
                    findings.add(line, f"The row must be a list of {len(names)} cells, not {quoted(cells)}.")
                else:
                    record = dict(zip(names, cells, strict=True))
                    yield line, _with_id(record, *identity) if identity else record

    return records


def _by_column(text: Opener, shape: Shape) -> Reader:
    names, columns = [], _Columns()
    with _at(text, shape.path) as cursor:
        for name in cursor.members():
            names.append(name)
            check_width(len(names), None)
            if cursor.peek() not in ("{", "["):
                raise refusal(_UNEVEN)
            columns.add((key, value) for key, _, value in _entries(cursor))
    check_header(names)

    def records(_: Findings) -> Records:
        for line, cells in zip(count(1), columns.rows()):
            if None in cells or len({key for key, _ in cells}) > 1:
                raise refusal(_UNEVEN, line)
            record = {name: value for name, (_, value) in zip(names, cells, strict=True)}
            yield line, _with_id(record, cells[0][0]) if shape.has_ids else record

    return records


class _Columns:
    """Columns that come one after the other, set aside in a file with no name to be read side by side."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[list[tuple[int, int]]] = []
        self._widest = 0  # what reading may hold at once

    def add(self, cells: Iterable[Any]) -> None:
        places: list[tuple[int, int]] = []
        batch, size = [], 0
        for packed in map(marshal.dumps, cells):
            batch.append(packed)
            if (size := size + len(packed)) > _BATCH_BYTES:
                places.append(self._kept(batch))
                batch, size = [], 0
        places.append(self._kept(batch))
        self._places.append(places)
        self._widest += max(size for _, size in places) - 4 * _BATCH_BYTES
        if self._widest > MAX_ROW_CHARS:
            raise refusal(f"The longest cells of the columns add up to more than {MAX_ROW_CHARS:,} characters.")

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return zip_longest(*map(self._cells, self._places))

    def _kept(self, batch: list[bytes]) -> tuple[int, int]:
        return self._file.tell(), self._file.write(marshal.dumps(batch))

    def _cells(self, places: list[tuple[int, int]]) -> Iterator[Any]:
        for start, size in places:
            self._file.seek(start)
            yield from map(marshal.loads, marshal.loads(self._file.read(size)))
