"""Columns inside columns: the fields of a cell that holds an object, named by their dotted paths."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jevboard.errors import InputError
from jevboard.formats.headings import EXPECTED_NAMES, LABEL_HOLDERS, META_HOLDER
from jevboard.formats.json_values import DECODER
from jevboard.formats.limits import MAX_COLUMNS
from jevboard.formats.spelling import Names, fold

_SAMPLE_ROWS, _DEPTH, _FIELDS = 200, 3, 50

Path = tuple[str, ...]
Rows = Callable[[], Iterable[tuple[int, list[Any]]]]


@dataclass(frozen=True)
class InnerColumn:
    """A column whose cells are at `path` inside those of the column `root`. `parent` is the nearest column above it."""

    name: str
    root: int
    path: Path
    parent: int

    def cell(self, cells: list[Any]) -> Any:
        value = _opened(cells[self.root])
        for step in self.path:
            if type(value) is dict:
                value = value.get(step)
            elif type(value) is list and _is_place(step, len(value)):
                value = value[int(step)]
            else:
                return None
        return value


def inner_columns(names: list[str], rows: Rows, ids: Collection[str], named: Iterable[str]) -> dict[int, InnerColumn]:
    """Return the columns that follow the file's own, by their indexes. Those that are only `named` come last.

    So a column's number depends on the file and the questions, and not on what a mapping says of the others.
    """
    found: dict[int, InnerColumn] = {}
    indexes: dict[tuple[int, Path], int] = {(index, ()): index for index in range(len(names))}
    taken = set(names)

    def add(root: int, path: Path) -> None:
        name, index = ".".join((names[root], *path)), len(names) + len(found)
        if name not in taken and index < 2 * MAX_COLUMNS:
            parent = next(
                indexes[root, path[:end]] for end in reversed(range(len(path))) if (root, path[:end]) in indexes
            )
            found[index], indexes[root, path] = InnerColumn(name, root, path, parent), index
            taken.add(name)

    for root, path in _paths(names, rows):
        add(root, path)
    # A label may first be filled in far down the file, beside another that shows early.
    questions = Names(ids)
    for inner in [inner for inner in found.values() if questions.alike(inner.path[-1])]:
        beside = Names(other.path[-1] for other in found.values() if other.parent == inner.parent)
        for qid in (qid for qid in ids if not beside.alike(qid)):
            add(inner.root, (*inner.path[:-1], qid))
    known = Names(taken)
    wanted = [
        InnerColumn(name, root, tuple(name[len(start) + 1 :].split(".")), root)
        for name in dict.fromkeys(named)
        if "." in name and not known.alike(name)
        for root, start in enumerate(names)
        if name.startswith(start + ".")
    ]
    unseen, remaining = wanted, _readable(rows)
    while unseen and (cells := next(remaining, None)) is not None:
        unseen = [inner for inner in unseen if inner.cell(cells) is None]
    for inner in (inner for inner in wanted if inner not in unseen):
        add(inner.root, inner.path)
    return found


def _paths(names: list[str], rows: Rows) -> list[tuple[int, Path]]:
    """Return the fields in the first rows, and in all rows for a column that holds labels.

    Parents come before children.
    """
    seen: dict[tuple[int, Path], None] = {}
    fields: Counter[tuple[int, Path]] = Counter()
    folded = list(map(fold, names))
    holders = {index for index, name in enumerate(folded) if name in LABEL_HOLDERS}
    as_text = {index for index, name in enumerate(folded) if name in EXPECTED_NAMES or name == META_HOLDER}

    def note(root: int, path: Path, value: Any) -> None:
        if type(value) is dict and len(path) < _DEPTH:
            for key, item in value.items():
                if (root, (*path, key)) not in seen:
                    if fields[root, path] >= (MAX_COLUMNS if root in holders else _FIELDS) or len(seen) >= MAX_COLUMNS:
                        break
                    seen[root, (*path, key)] = None
                    fields[root, path] += 1
                note(root, (*path, key), item)

    remaining = _readable(rows)
    for cells in islice(remaining, _SAMPLE_ROWS):
        for index, cell in enumerate(cells[: len(names)]):
            value = _opened(cell) if index in as_text else cell
            note(index, (), value)
            if value not in (None, "") and type(value) is not dict and not fields[index, ()]:
                holders.discard(index)
    holders = {index for index in holders if index in as_text or fields[index, ()]}
    for cells in remaining if holders else ():
        for index in holders:
            note(index, (), _opened(cells[index]))
    return sorted(seen, key=lambda found: found[0])


def _readable(rows: Rows) -> Iterator[list[Any]]:
    with suppress(InputError):  # it comes up again when the rows are read
        yield from (cells for _, cells in rows())


def _opened(cell: Any) -> Any:
    """Parse a cell that holds an object, which a table keeps as JSON text."""
    if type(cell) is str and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(cell)
    return cell


def _is_place(step: str, length: int) -> bool:
    return len(step) < 10 and step.removeprefix("-").isdecimal() and -length <= int(step) < length
