"""Where the rows may be in a JSON document, and how they are laid out there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from jevboard.formats.headings import INPUT_NAMES, STATE_NAMES
from jevboard.formats.limits import MAX_COLUMNS
from jevboard.formats.problems import quoted, refusal
from jevboard.formats.readers.header import SAMPLE_ROWS, recognised
from jevboard.formats.readers.json_records import Cursor
from jevboard.formats.readers.layout import ROW_KEYS
from jevboard.formats.readers.records import has_jev_eval_shape, tool_of
from jevboard.formats.spelling import fold

_DEPTH, _ITEMS, _VALUES = 8, 3, 300_000
_WRAPPERS = ("data", "rows", "items", "records")


class Form(Enum):
    """A way to lay rows out. Its value is the end of its name in the mapping's `records`, and its description."""

    ROW = "", "The whole file is one row"
    GRID = "", "The lists of cells"
    LIST = "", "The list"
    SPLIT = "", "The table"
    KEYED = "*", "A row under each key"
    COLUMNS = "*.*", "A column under each key"


@dataclass(frozen=True)
class Shape:
    """A way to read a document. `merit` counts its columns with expected names. Unless `likely`, it must be named."""

    form: Form
    path: tuple[str, ...] = ()
    merit: int = 0
    likely: bool = True
    has_ids: bool = False  # False too where the rows' keys only count them

    @property
    def name(self) -> str:
        return ".".join(filter(None, (*self.path, self.form.value[0]))) or "."

    @property
    def description(self) -> str:
        return self.form.value[1] + (f" in {quoted('.'.join(self.path))}" if self.path else "")


class _Items(list[Any]):
    length = 0


def sketch(cursor: Cursor) -> Any:
    """Return the next value with only the start of each list, object and text in it, so that it is small."""
    room = _VALUES

    def drawn(depth: int, items: int) -> Any:
        nonlocal room
        room -= 1
        deeper, opening = depth < _DEPTH, cursor.peek()
        if opening == "[" and deeper:
            listed = _Items()
            for listed.length, _ in enumerate(cursor.items(), 1):
                if listed.length <= items and room > 0:
                    listed.append(drawn(depth + 1, _ITEMS))
                else:
                    cursor.value()
            return listed
        if opening == "{" and deeper:
            members: dict[str, Any] = {}
            for key in cursor.members():
                if key in members:
                    raise refusal(f"The key {quoted(key)} appears twice. Keep one.", cursor.line)
                if len(members) < (SAMPLE_ROWS if depth else MAX_COLUMNS) and room > 0:
                    room -= len(key) // 100
                    members[key] = drawn(depth + 1, SAMPLE_ROWS if key in ("columns", "index") else _ITEMS)
                else:
                    cursor.value()
            return members
        value = cursor.value()
        return value[:100] if isinstance(value, str) else None if isinstance(value, dict | list) else value

    return drawn(0, _ITEMS)


def shapes_of(document: dict[str, Any], expected: set[str]) -> list[Shape]:
    """Return every way to read a sketched document, the likely ones first and the best of those before the others."""
    shapes = list(_shapes(document, (), expected))
    whole = [shape for shape in shapes if not shape.path]
    own = recognised(list(document), expected)
    by_column = any(shape.form is Form.COLUMNS and shape.likely for shape in whole) and len(document) > 1
    if by_column and has_jev_eval_shape(document):
        labels = document["labels"].values()
        by_column = bool(labels) and all(label is None or type(label) is dict for label in labels)
    if by_column:
        as_row = False
    elif has_jev_eval_shape(document) or tool_of(_as_lists(document)):
        shapes, as_row = [replace(shape, likely=False) for shape in shapes], True
    elif own:
        shapes = [replace(shape, likely=shape.likely and _may_hold_the_rows(shape, document)) for shape in shapes]
        as_row = not any(shape.likely and shape.form is Form.COLUMNS and not shape.has_ids for shape in shapes)
    elif not any(shape.likely for shape in shapes):
        shapes, as_row = [replace(shape, likely=not shape.path) for shape in shapes], not whole
    else:
        as_row = False
    return sorted([*shapes, Shape(Form.ROW, (), own, as_row)], key=lambda shape: (not shape.likely, -shape.merit))


def _as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return list(map(_as_lists, value)) if isinstance(value, list) else value


def _may_hold_the_rows(shape: Shape, row: dict[str, Any]) -> bool:
    """Say whether a shape may be meant, in a document that has the keys of a row. A state may be a list of objects."""
    states = {key for key in row if fold(key) in (*STATE_NAMES, *INPUT_NAMES)}
    if shape.path and shape.path[0] in states | ROW_KEYS:
        return False
    return shape.merit > 0 or not (states or shape.form is Form.GRID)


def _shapes(node: Any, path: tuple[str, ...], expected: set[str]) -> Iterator[Shape]:
    if isinstance(node, list):
        if type(node[0]) is dict if node else path[-1] in _WRAPPERS:
            yield Shape(Form.LIST, path, _merit(node, expected))
        elif node and isinstance(node[0], list):
            yield Shape(Form.GRID, path, recognised(list(map(str, node[0])), expected))
    elif type(node) is dict and node:
        if split := _split(node, path, expected):
            yield split
            return
        tables = _tables(node, path, expected)
        yield from tables
        for key, value in node.items():
            # pandas describes the columns of its "table" form in a list of objects.
            apart = any(table.likely for table in tables) or (key == "schema" and "data" in node)
            for shape in _shapes(value, (*path, key), expected):
                yield replace(shape, likely=False) if apart else shape


def _split(node: dict[str, Any], path: tuple[str, ...], expected: set[str]) -> Shape | None:
    """Recognise an object that has the names of the columns, and each row as a list."""
    names, index = node.get("columns"), node.get("index")
    for key in _WRAPPERS:
        rows = node.get(key)
        if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
            has_ids = isinstance(index, list) and not _only_count_rows(map(str, index))
            return Shape(Form.SPLIT, (*path, key), recognised(list(map(str, names)), expected), has_ids=has_ids)
    return None


def _tables(node: dict[str, Any], path: tuple[str, ...], expected: set[str]) -> list[Shape]:
    """Recognise an object of objects, with a row or a column under each key.

    The names tell which, or else the counts.
    """
    parts, merit = list(node.values()), recognised(list(node), expected)
    if all(isinstance(part, _Items) and part for part in parts):
        even = len({part.length for part in parts}) == 1 and not all(type(part[0]) is dict for part in parts)
        return [Shape(Form.COLUMNS, path, merit, merit > 0)] if even else []
    if not all(type(part) is dict for part in parts):
        # Columns beside something else are no single row. The reader names what is in the way.
        columns = [part for part in parts if type(part) is dict and part and _only_count_rows(part)]
        return [Shape(Form.COLUMNS, path, merit)] if len(columns) > 1 else []
    if not (inner := max(parts, key=len)):
        return []
    signs: dict[Shape, tuple[int, bool]] = {}
    if set(inner).intersection(*parts):
        keyed = Shape(Form.KEYED, path, _merit(parts, expected), has_ids=not _only_count_rows(node))
        signs[keyed] = recognised([key for part in parts for key in part], expected), all(map(str.isdecimal, node))
    numbered = all(key.isdecimal() for part in parts for key in part)
    # A column may leave out its empty cells. Of two objects, though, one may hold the other's keys by chance.
    within = [part.keys() == inner.keys() if len(parts) == 2 else part.keys() <= inner.keys() for part in parts]
    if numbered or (sum(map(bool, parts)) > 1 and all(within)):
        signs[Shape(Form.COLUMNS, path, merit, has_ids=not _only_count_rows(inner))] = merit, numbered
    best = max(signs.values(), default=(0, False))
    return [replace(shape, likely=sign == best and any(best)) for shape, sign in signs.items()]


def _merit(rows: list[Any], expected: set[str]) -> int:
    """Count the expected names among the keys of rows, and of the objects in them."""
    records = [row for row in rows if type(row) is dict]
    inner = [value for row in records for value in row.values() if type(value) is dict]
    return recognised([key for record in (*records, *inner) for key in record], expected)


def _only_count_rows(keys: Iterable[str]) -> bool:
    return all(key == str(number) for number, key in enumerate(keys))
