"""Reading labeled rows from a file in any of the formats of `readers`."""

from collections.abc import Iterator
from copy import copy
from typing import Any, BinaryIO

from jevboard.errors import InputError, Problem
from jevboard.evals.questions import Questions
from jevboard.formats.columns import Columns, joined
from jevboard.formats.earlier import EarlierMapping
from jevboard.formats.headings import (
    INPUT_NAMES,
    LABELS_PREFIX,
    META_PREFIX,
    STATE_NAMES,
    column_key,
    is_named_like_tags,
)
from jevboard.formats.limits import MAX_ROWS
from jevboard.formats.mapping import Column, Mapping, Values
from jevboard.formats.problems import Findings, in_a_mapping, listed, quoted, refusal
from jevboard.formats.readers.header import recognised
from jevboard.formats.readers.layout import NO_ROWS, Layout
from jevboard.formats.readers.opening import open_layout
from jevboard.formats.readers.records import jev_eval_rows
from jevboard.formats.roles import Roles, settle
from jevboard.formats.rows import LabeledRow, checked_row, is_empty
from jevboard.formats.spelling import Names, fold
from jevboard.formats.tags import TagCells, TagSurvey, list_in
from jevboard.formats.values import LabelCells, with_earlier_values


class DataFile:
    """A seekable file whose layout has been worked out once, to be read any number of times.

    `earlier` is how the files before it in its dataset were read. `by_key` is for labels that are matched to other
    rows: if the mapping has a `key`, the state may be left out.
    """

    def __init__(
        self,
        file: BinaryIO,
        questions: Questions | None = None,
        mapping: Mapping | None = None,
        name: str = "",
        earlier: EarlierMapping | None = None,
        *,
        by_key: bool = False,
    ) -> None:
        self.questions, self.given, self.earlier = questions or {}, mapping or Mapping(), earlier or EarlierMapping()
        self._by_key = by_key
        named = [column for column in (*self.earlier.columns, *self.given.named) if isinstance(column, str)]
        self.layout = layout = self._open(file, name, named)
        self.columns = Columns(layout, self.questions, named)
        self.roles, self.tags = self._settle()
        self.asks = layout.asks + self.roles.asks
        self.warnings = layout.warnings + self.roles.warnings
        if layout.encoding == "cp1252" and not self.given.encoding:
            self.warnings.append(
                "The file is not UTF-8, so it was read as Windows-1252. If letters look wrong, choose its encoding."
                + in_a_mapping({"encoding": "cp1251"})
            )

    def remapped(self, questions: Questions | None, mapping: Mapping) -> "DataFile":
        """Give the columns other roles, and take the layout as settled. The file is not opened again."""
        other = copy(self)
        other.questions, other.given = questions or {}, mapping
        other.roles, other.tags = other._settle()
        other.asks = other.roles.asks
        other.warnings = [warning for warning in self.warnings if warning not in self.roles.warnings]
        other.warnings += other.tags.warnings
        return other

    def rows(self, findings: Findings | None = None) -> Iterator[LabeledRow]:
        """Yield the good rows, with their labels as they were typed.

        The problems in `findings`, to which the caller may add, are raised together after the last good row. So keep
        nothing until the end.
        """
        if self.asks:
            raise InputError(
                f"It is not clear how to read the file. Its columns are {listed(self.columns.names, 30)}.",
                [Problem(None, ask) for ask in self.asks],
            )
        findings = findings or Findings()
        count, read = 0, LabelCells(self.questions, self.values).read
        try:
            for raw in self.raw_rows(findings):
                if (row := read(raw, findings)) is not None:
                    count += 1
                    if count > MAX_ROWS:
                        raise _too_many_rows(row.line)
                    yield row
        except InputError as error:
            if error.problems == findings.problems or not findings.problems:
                raise
            findings.problems += error.problems or [Problem(None, error.detail)]
        findings.raise_problems("The file")
        if not count:
            raise refusal(NO_ROWS)

    def raw_rows(self, findings: Findings) -> Iterator[LabeledRow]:
        """Yield the good rows with their label cells as they are, before `values` has turned those into labels."""
        records = self.layout.records
        rows = filter(None, jev_eval_rows(records, self.key, findings) if records else self._table_rows(findings))
        return filter(None, (self.tags.read(row, findings) for row in rows)) if self.roles.tags else rows

    def refuse_if_too_long(self) -> None:
        """Refuse a file with too many rows. This is much quicker than reading up to the row that is one too many."""
        if self.layout.exceeds(MAX_ROWS):
            raise _too_many_rows()

    @property
    def key(self) -> str | None:
        """Return the field of a row's meta that holds the value of the mapping's `key`."""
        if self.layout.records and self.given.key is not None:
            return column_key(str(self.given.key))
        return next((key for key, index in self.roles.meta.items() if index == self.roles.key), None)

    @property
    def values(self) -> Values:
        """Return what label cells stand for, as the mapping says, or else as earlier files had it."""
        return with_earlier_values(self.given.values, self.earlier.values, self.questions)

    def mapping(self, *, by_name: bool = False) -> Mapping:
        """Return the given mapping, with all that was worked out filled in."""
        layout, roles, given, headings = self.layout, self.roles, self.given, self.columns.headings
        # A repeated heading names all of its columns, so one that was given by its number stays so.
        numbers = set() if by_name else set(map(str, given.columns))
        names: list[Column] = [
            number if str(number) in numbers and heading and headings.count(heading) > 1 else name
            for number, (name, heading) in enumerate(zip(self.columns.names, headings, strict=True), 1)
        ]
        parts: dict[str, Any] = {"sheet": layout.sheet, "encoding": layout.encoding, "records": layout.place}
        if layout.top:
            parts["header"] = layout.header_line
        if not layout.records:
            parts["state"] = [names[index] for index in roles.state]
            parts["labels"] = {key: names[index] for key, index in roles.labels.items()}
            parts["meta"] = [names[index] for index in roles.meta.values()]
        parts["tags"] = roles.tags if roles.tags or given.tags is not None else None
        parts["key"] = given.key if roles.key is None else names[roles.key]
        return Mapping(**parts, empty_tags=given.empty_tags, first_level=given.first_level, values=given.values)

    def for_the_next_file(self) -> EarlierMapping:
        """Return what the next file that is added after this one should follow."""
        earlier = self.earlier.with_labels(self.roles.labels, self.tags.columns, self.values)
        if self.layout.records:
            return earlier
        offered = [i for i, heading in enumerate(self.columns.headings) if heading and i not in self.roles.hidden]
        return earlier.with_columns([self.columns.names[index] for index in offered], self.mapping(by_name=True))

    def _open(self, file: BinaryIO, name: str, named: list[str]) -> Layout:
        """Open the file. Where it does not show its own encoding or header, the earlier files' are used."""
        given, earlier, ids = self.given, self.earlier, list(self.questions)
        names = [*(one for one in named if not one.isdecimal()), *ids, *(LABELS_PREFIX + qid for qid in ids)]
        expected = set(map(fold, (*STATE_NAMES, *INPUT_NAMES, *names)))
        layout = open_layout(file, given, name, expected, earlier.encoding)
        if earlier.headerless and layout.top and not given.header_given and not recognised(layout.header, expected):
            return open_layout(file, given.model_copy(update={"header": None}), name, expected, earlier.encoding)
        return layout

    def _settle(self) -> tuple[Roles, TagCells]:
        """Give each column its role, and work out the labels that the columns of tags give."""
        columns, questions, given, earlier = self.columns, self.questions, self.given, self.earlier
        roles = settle(columns, questions, given, earlier, by_key=self._by_key)
        if given.tags is None and (found := self._find_tags(roles)):
            if not roles.labels.keys() >= found.keys():
                with_tags = given.model_copy(update={"tags": found})
                roles = settle(columns, questions, with_tags, earlier, by_key=self._by_key)
            roles.tags = found
            roles.warnings += [
                f"{quoted(key)} is read as tags, with a yes or a no for each. To prevent that, give it another role."
                + in_a_mapping({"tags": []})
                for key in found
                if key not in (earlier.tags or ())
            ]
        surveys = {key: self._survey(roles, roles.labels[key]) for key in roles.tags}
        others = [key for key in roles.labels if key not in roles.tags and (questions or key not in roles.meta)]
        others += [qid for qid, question in questions.items() if question["type"] != "noul"]
        tags = TagCells(surveys, roles.tags, earlier.tags or {}, given.empty_tags, others)
        roles.asks += tags.asks
        roles.asks += [
            f"The tags under {quoted(key)} cannot be given other meanings. Rename them in the file."
            for key in roles.tags
            if Names(given.values or ()).alike(key)
        ]
        roles.warnings += tags.warnings
        return roles, tags

    def _find_tags(self, roles: Roles) -> dict[str, list[str] | None]:
        """Find the columns that listed tags in earlier files, or that show by their names and cells that they do."""
        columns, earlier, ids, known = self.columns, self.earlier, Names(self.questions), self.earlier.tags or {}
        found = {key: known[key] if key in earlier.chosen_tags else None for key in roles.labels if key in known}
        possible = dict(roles.labels) if self.questions or earlier.tags is None else {}
        if self.questions and self.given.labels is None and not self.layout.records:
            taken = Names([*earlier.columns, *map(str, self.given.columns)])
            unfit = {*roles.state, *roles.hidden, roles.key}
            possible |= {
                columns.keys[index]: index
                for index, name in enumerate(columns.names[: len(self.layout.header)])
                if is_named_like_tags(name) and not taken.alike(name) and index not in unfit
            }
        for key, index in possible.items():
            is_spare = key in roles.meta and not is_named_like_tags(key)
            if key in found or is_spare or ids.alike(key) or columns.names[index].startswith(META_PREFIX):
                continue
            # Only a column that may be one is read to its end.
            has_lists = index in roles.repeated or any(list_in(cell) is not None for cell in columns.cells(index))
            likely = has_lists or (self.questions and is_named_like_tags(key))
            if likely and self._survey(roles, index).shows_tags(self.questions, roles.labels):
                found[key] = None
        return found

    def _survey(self, roles: Roles, index: int) -> TagSurvey:
        return self.columns.survey(*roles.repeated.get(index, [index]))

    def _table_rows(self, findings: Findings) -> Iterator[LabeledRow | None]:
        roles, columns, used = self.roles, self.columns, self.roles.used
        unnamed = [i for i, heading in enumerate(self.layout.header) if not heading.strip() and i not in used]
        for index, problem in self.layout.unknown.items():
            if index in (*roles.state, *roles.labels.values()):
                findings.add(problem.line, problem.message)
            elif index in used:
                findings.warn(problem.message)
        # In a state of several columns, a field keeps its own name, unless two have the same.
        fields = {columns.own_name(i) if i in columns.inner else columns.names[i]: i for i in roles.state}
        if len(fields) < len(set(roles.state)):
            fields = {columns.names[index]: index for index in roles.state}
        for line, cells in columns.rows(findings, used):
            if unnamed and (strays := [index for index in unnamed if not is_empty(cells[index])]):
                for index in strays:
                    findings.warn(f"Column {index + 1} has no heading, so its cells are left out", line)
                if all(is_empty(cells[index]) for index in used):
                    continue
            if roles.repeated:
                lists = {index: joined(cells, group) or "" for index, group in roles.repeated.items()}
                cells = [lists.get(index, cell) for index, cell in enumerate(cells)]
            if len(roles.state) == 1:
                state = cells[roles.state[0]]
            else:
                state = {name: cells[index] for name, index in fields.items()} or ""
            labels = {key: cells[index] for key, index in roles.labels.items() if not is_empty(cells[index])}
            for key in roles.tags:
                if key not in labels and type(cells[roles.labels[key]]) is str:
                    labels[key] = []  # a table cannot tell an empty list from a blank cell
            meta = {key: cells[index] for key, index in roles.meta.items() if not is_empty(cells[index])}
            yield checked_row(state, labels, meta, line, findings)


def _too_many_rows(line: int | None = None) -> InputError:
    return refusal(f"The file has more than {MAX_ROWS:,} rows. Split it.", line)
