"""An opened file's columns: their names, their first cells, and how they lie inside one another."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

from jevboard.errors import InputError
from jevboard.formats.headings import (
    INPUT_NAMES,
    LABEL_HOLDERS,
    LABELS_PREFIX,
    META_HOLDER,
    META_PREFIX,
    STATE_NAMES,
    column_key,
    is_id,
    is_named_like_answers,
)
from jevboard.formats.mapping import Column
from jevboard.formats.paths import inner_columns
from jevboard.formats.problems import Findings
from jevboard.formats.readers.header import GridRow
from jevboard.formats.readers.layout import Cells, Layout
from jevboard.formats.rows import first, is_empty
from jevboard.formats.spelling import Names, fold, text_of, trim
from jevboard.formats.tags import TagSurvey

_SAMPLE_ROWS = 50
_SAMPLE_CHARS = 500  # of a cell


class Columns:
    """The file's own columns and then the `inner` ones, which are fields of its objects. Each goes by its index.

    A column has a heading as the file gives it, a name that no other column has, and the key that its cells are stored
    under as a label or as meta. `sample` has the first rows as text, cut short where long.
    """

    def __init__(self, layout: Layout, ids: Collection[str], named: Iterable[str]) -> None:
        """Find the columns. An inner one may be missing from the first rows if it is `named`, or one of the `ids`."""
        self.layout = layout
        own = _unique_names(layout.header)
        self.inner = {} if layout.records else inner_columns(own, lambda: layout.cells(Findings()), ids, named)
        self.headings = [trim(heading) for heading in (*layout.header, *(one.name for one in self.inner.values()))]
        self.names = _unique_names(self.headings)
        self.keys = self._keys()
        self.sample: list[GridRow] = []
        with suppress(InputError):  # it comes up again when the rows are read
            for line, cells in first(self.rows(Findings(), self.inner), _SAMPLE_ROWS):
                texts = ["" if cell is None else text_of(cell)[:_SAMPLE_CHARS] for cell in cells]
                self.sample.append((line, texts[: len(self.names)]))
        self._surveys: dict[tuple[int, ...], TagSurvey] = {}

    def rows(self, findings: Findings, wanted: Container[int]) -> Cells:
        """Read each row's cells. An inner column that is not `wanted` is left empty."""
        rows, width = self.layout.cells(findings), len(self.layout.header)
        inner = [one if index in wanted else None for index, one in self.inner.items()]
        if not any(inner):
            return rows
        return ((line, cells[:width] + [one and one.cell(cells) for one in inner]) for line, cells in rows)

    def survey(self, *group: int) -> TagSurvey:
        """Count the tags in all of a column's cells. Several columns are read as one list."""

        def cells() -> Iterator[Any]:
            with suppress(InputError):  # it comes up again when the rows are read
                for _, row in self.rows(Findings(), group):
                    yield joined(row, group) if group[1:] else row[group[0]]

        if group not in self._surveys:
            self._surveys[group] = TagSurvey.of(cells())
        return self._surveys[group]

    def find(self, column: Column) -> int | None:
        """Find a column by its name, which may lack its prefix, or else by its number from 1."""
        spellings = [prefix + column for prefix in ("", LABELS_PREFIX, META_PREFIX) if isinstance(column, str)]
        if name := next(filter(None, map(Names(self.names).find, spellings)), None):
            return self.names.index(name)
        return int(column) - 1 if str(column) in map(str, range(1, len(self.names) + 1)) else None

    def cells(self, index: int) -> list[str]:
        """List a column's cells in the sample, without the blank ones."""
        return [row[index] for _, row in self.sample if row[index].strip()]

    def own_name(self, index: int) -> str:
        return self.inner[index].path[-1] if index in self.inner else self.headings[index]

    def above(self, index: int) -> Iterator[int]:
        """Yield the columns that hold this one, the nearest first."""
        while index in self.inner:
            yield (index := self.inner[index].parent)

    def is_inside(self, index: int, holders: Container[str]) -> bool:
        """Say whether a column is a field of an object that has one of these folded headings."""
        return index in self.inner and fold(self.headings[self.inner[index].parent]) in holders

    def is_meta(self, index: int) -> bool:
        root = self.headings[self.inner[index].root] if index in self.inner else ""
        return self.headings[index].startswith(META_PREFIX) or fold(root) == META_HOLDER

    def may_be_label(self, index: int) -> bool:
        return not self.is_meta(index) and not is_id(self.headings[index], self.cells(index))

    def is_outside_text_and_answers(self, index: int) -> bool:
        """Say whether a field is neither in a model's answer nor in what is known to be the state."""
        names = [self.own_name(parent) for parent in self.above(index)]
        return not any(is_named_like_answers(name) or fold(name) in (*STATE_NAMES, *INPUT_NAMES) for name in names)

    def _keys(self) -> list[str]:
        """Give each column its key. A field of a row's labels or metadata keeps its own name, if that is free."""
        keys, holders = list(map(column_key, self.names)), LABEL_HOLDERS | {META_HOLDER}
        own = {index: self.own_name(index) for index in self.inner if self.is_inside(index, holders)}
        times = Counter([*(key for key in keys if fold(key) not in holders), *own.values()])
        return [own[index] if index in own and times[own[index]] == 1 else key for index, key in enumerate(keys)]


def joined(cells: list[Any], indexes: Iterable[int]) -> list[Any]:
    """List what a row has in several columns."""
    return [cells[index] for index in indexes if not is_empty(cells[index])]


def _unique_names(headings: list[str]) -> list[str]:
    """Give each column a name that no other has. A column with no heading is named by its number."""
    names: dict[str, None] = {}
    for number, heading in enumerate(headings, 1):
        name = trim(heading) or str(number)
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)
