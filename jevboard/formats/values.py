"""From a label cell to its label: the mapping's `values`, lists of one, and the words for a missing value."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jevboard.evals.questions import Questions, labels_of
from jevboard.formats.census import LABEL_VALUES, Census, ValueCounts
from jevboard.formats.labels import Fit
from jevboard.formats.limits import MAX_COLUMNS, MAX_OPTIONS
from jevboard.formats.mapping import Values
from jevboard.formats.problems import Findings, in_a_mapping, quoted
from jevboard.formats.rows import LabeledRow, is_empty
from jevboard.formats.spelling import MISSING_WORDS, Names, is_missing, number_of, text_of
from jevboard.formats.tags import list_in

_REMEMBERED = 10_000
_UNMAPPED: Any = object()
_IF_IT_IS_NO_LABEL = "If it means no label, say so." + in_a_mapping({"values": {"QUESTION": {"CELL": None}}})


def are_class_numbers(cells: Iterable[Any]) -> bool:
    """Say whether all cells are whole numbers. Nothing then shows if they name classes or count a scale's levels."""
    return all((number := number_of(cell)) is not None and number == int(number) for cell in cells)


@dataclass(frozen=True)
class OddValue:
    """A cell that is no label as it stands, and that the mapping's `values` can turn into one."""

    question: str
    cell: str
    rows: int
    missing: bool  # a word for a missing value, such as NA


class LabelColumn:
    """The cells of one label. `options` is None if no question is known for it."""

    def __init__(self, options: list[Any] | None, table: dict[str, Any]) -> None:
        self.options = None if options is None else Names(map(text_of, options))
        self._table, self._cells = table, Names(table)
        self._numbers = {number: cell for cell in table if (number := number_of(cell)) is not None}

    def is_option(self, cell: Any) -> bool:
        return self.options is not None and bool(self.options.alike(text_of(cell)))

    def unwrapped(self, cell: Any) -> Any:
        """Return the item of a list of one, and None for an empty list. A table holds such a list as text."""
        if type(cell) is list and len(cell) == 1 and type(cell[0]) is dict and list(cell[0]) == ["rating"]:
            return cell[0]["rating"]  # as in Label Studio's JSON-MIN
        items = list_in(cell) if self.options or type(cell) is list else None
        return cell if items is None or len(items) > 1 or self.is_option(cell) else next(iter(items), None)

    def maps(self, cell: Any) -> bool:
        return self.mapped(cell) is not _UNMAPPED

    def mapped(self, cell: Any) -> Any:
        """Look a cell up in the mapping.

        Class numbers with a gap are often saved as 0.0, 1.0, so numbers match by value.
        """
        if not self._table:
            return _UNMAPPED
        name = self._cells.find(text_of(cell))
        if name is None and (number := number_of(cell)) is not None:
            name = self._numbers.get(number)
        return _UNMAPPED if name is None else self._table[name]


class LabelCells:
    """Reads the label cells of a file's rows."""

    def __init__(self, questions: Questions | None, values: Values | None) -> None:
        self._questions, self._values = questions or {}, values or {}
        self._ids, self._tables = Names(self._questions), Names(self._values)
        self._columns: dict[str, LabelColumn] = {}
        self._seen = Census()
        self._plain: set[tuple[str, Any]] = set()  # keys with cells that are labels as they stand

    def column(self, key: str) -> LabelColumn:
        if (column := self._columns.get(key)) is None:
            qid, table = self._ids.find(key), self._tables.find(key)
            options = None if qid is None else labels_of(self._questions[qid])
            column = LabelColumn(options, {} if table is None else self._values[table])
            if len(self._columns) < _REMEMBERED:
                self._columns[key] = column
        return column

    def read(self, row: LabeledRow, findings: Findings) -> LabeledRow | None:
        """Return the row with its labels, or None once its problem is noted."""
        try:
            if self._plain.issuperset(row.labels.items()):
                return row
        except TypeError:  # a list or an object
            pass
        labels = {}
        for key, typed in row.labels.items():
            column = self.column(key)
            cell = column.unwrapped(typed)
            if is_empty(cell):
                continue
            if (label := column.mapped(cell)) is not _UNMAPPED:
                if not is_empty(label):
                    labels[key] = label
            elif is_missing(cell) and not column.is_option(cell):
                if self._keeps_missing(key, cell, row, findings):
                    labels[key] = cell
            elif type(cell) is list and column.options and not column.is_option(cell):
                findings.add(row.line, f"{quoted(key)} has several labels, {quoted(cell)}, but takes one. Keep one.")
                return None
            else:
                labels[key] = cell
                # To a set, true is 1, which `values` may tell apart.
                if len(self._plain) < _REMEMBERED and (len(cell) < 200 if type(cell) is str else not self._values):
                    with suppress(TypeError):
                        self._plain.add((key, cell))
        return LabeledRow(row.state, labels, row.meta, row.line)

    def note(self, row: LabeledRow) -> None:
        """Count a row's cells, as they are typed, for `odd_values`."""
        seen = self._seen.labels
        for key, typed in row.labels.items():
            column = self.column(key)
            cell = column.unwrapped(typed)
            wanted = column.options or (not self._questions and key not in row.meta)
            if wanted and not isinstance(cell, list | dict) and (key in seen or len(seen) < MAX_COLUMNS):
                (seen.get(key) or seen.setdefault(key, ValueCounts(LABEL_VALUES))).add(cell)

    def odd_values(self, first_level: int | None) -> list[OddValue]:
        """List the cells that fit no option or are mapped; with no questions, missing values and class numbers.

        They come by question, and then numbers in their order before the commonest of the rest.
        """
        fit, odd = Fit(self._seen, self._questions, first_level), []
        for key, counts in self._seen.labels.items():
            qid = self._ids.find(key)
            column = self.column(key)
            present = [cell for cell, _ in counts.items() if not (is_missing(cell) or is_empty(cell))]
            numbered = not counts.other and len(present) <= MAX_OPTIONS and are_class_numbers(present)
            cells = [
                OddValue(qid or key, text_of(cell), rows, is_missing(cell))
                for cell, rows in counts.items()
                if (fit.misfits({key: cell}) if qid else is_missing(cell) or (numbered and not is_empty(cell)))
                or column.maps(cell)
            ]
            odd += sorted(cells, key=_order)[: MAX_OPTIONS + len(MISSING_WORDS)]
        return odd

    def _keeps_missing(self, key: str, cell: str, row: LabeledRow, findings: Findings) -> bool:
        """Say whether a cell such as NA is kept as a label.

        With no question to tell by, it may well be North America.
        """
        subject = f"{quoted(cell.strip())} under {quoted(key)}"
        if self.column(key).options:
            findings.count(f"{subject} counts as no label", row.line)
            return False
        if not self._questions and key not in row.meta:
            findings.count(f"{subject} is kept as a label", row.line, _IF_IT_IS_NO_LABEL)
        return True


def with_earlier_values(given: Values | None, earlier: Values, questions: Questions | None) -> Values:
    """Add what earlier files' cells stood for to the `given` values, which come first.

    An earlier table is dropped whole once it names a label that is no option, or a cell that is one. Its cells are then
    refused again, and never read by a meaning that the questions have outgrown.
    """
    values, ids = dict(given or {}), Names(questions or ())
    for key, table in earlier.items():
        if questions:
            if (qid := ids.find(key)) is None:
                continue
            labels = Census.of(LabeledRow("", {qid: label}) for label in table.values() if not is_empty(label))
            column = LabelColumn(labels_of(questions[qid]), {})
            if Fit(labels, questions).needs_scan or any(map(column.is_option, table)):
                continue
        key = Names(values).find(key) or key
        own = LabelColumn(None, values.get(key, {}))
        values[key] = {cell: one for cell, one in table.items() if not own.maps(cell)} | values.get(key, {})
    return values


def _order(odd: OddValue) -> tuple[bool, Any]:
    number = number_of(odd.cell)
    return number is None, -odd.rows if number is None else number
