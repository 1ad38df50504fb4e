"""Reading labeled rows from a file in any of the formats of `readers`."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, BinaryIO

from jevboard.errors import InputError, Problem
from jevboard.evals.questions import Questions
from jevboard.formats.columns import (
    LABELS_PREFIX,
    META_PREFIX,
    Roles,
    column_key,
    column_keys,
    column_names,
    expected_names,
    labels_of_records,
    reads_like_text,
    settle,
)
from jevboard.formats.limits import MAX_ROWS
from jevboard.formats.mapping import Column, Mapping, Values, parse_mapping
from jevboard.formats.paths import InnerColumn, inner_columns
from jevboard.formats.precedent import Precedent
from jevboard.formats.problems import Findings, in_a_mapping, listed, quoted, refusal
from jevboard.formats.readers.header import GridRow, recognised
from jevboard.formats.readers.layout import NO_ROWS, ROW_KEYS, Cells, Layout, Records
from jevboard.formats.readers.opening import open_layout
from jevboard.formats.rows import LabeledRow, checked_row, first, is_empty, row_line
from jevboard.formats.spelling import Names, text_of
from jevboard.formats.tags import TagCells, TagColumn, TagSurvey, is_named_like_tags, list_in
from jevboard.formats.values import LabelCells, OddValue, with_earlier_values

__all__ = ["DataFile", "FilePreview", "LabeledRow", "Mapping", "parse_mapping", "preview", "read_rows", "row_line"]

PREVIEW_ROWS = 10
COUNTED_ROWS = 20_000
_SAMPLE_ROWS = 50
_PREVIEW_CHARS = 500
_PREFIXES = LABELS_PREFIX, META_PREFIX


@dataclass(frozen=True)
class FilePreview:
    """What an upload page shows. Cells are text, cut short where long."""

    format: str  # jsonl, json, csv, tsv, xlsx, xls, ods or parquet
    sheets: list[str]
    sheet: str | None
    encoding: str | None
    separator: str | None
    header: int | None
    top: list[GridRow]  # a table's first rows as they are, title and header included
    records: dict[str, str]  # where a JSON document's rows may be, as the mapping names it, each with a description
    columns: list[str]  # the file's own, and then the fields of those that hold objects
    keys: list[str]  # for each column, what it is stored under as a label or as meta
    cells: list[GridRow]  # the first rows below the header
    rows: list[LabeledRow]  # the same as they would be read; none while there are asks
    mapping: Mapping  # the mapping in force; sent back as it is, it gives the same rows
    needs_columns: bool  # False for rows in jev-eval's shape, whose mapping names no columns
    likely_state: str | None  # the column with the longest text, to offer when the state is asked for
    asks: list[str]
    problems: list[Problem]  # in the first rows only
    warnings: list[str]
    tags: list[TagColumn]
    repeated: dict[int, list[int]]  # the indexes of the columns that are read as one list, by the first of them
    values: list[OddValue] = field(default_factory=list)
    partly_counted: bool = False  # True if `values` and the warnings' counts are from the start of the file only


def read_rows(
    file: BinaryIO, questions: Questions | None = None, mapping: Mapping | None = None, name: str = ""
) -> Iterator[LabeledRow]:
    """Stream a seekable file's rows, with their labels as they were typed.

    Problems are raised together as one InputError after the last good row, so keep nothing until the end.
    """
    return DataFile(file, questions, mapping, name).rows(Findings())


def preview(
    file: BinaryIO, questions: Questions | None = None, mapping: Mapping | None = None, name: str = ""
) -> FilePreview:
    """Return the file's layout and first rows. Raises InputError only if it cannot be opened at all."""
    return DataFile(file, questions, mapping, name).counted_preview()


class DataFile:
    """A file whose layout has been worked out once, to be read any number of times.

    `by_key` is for labels that are matched to other rows: if the mapping has a `key`, the state may be left out.
    """

    def __init__(
        self,
        file: BinaryIO,
        questions: Questions | None = None,
        mapping: Mapping | None = None,
        name: str = "",
        precedent: Precedent | None = None,
        *,
        by_key: bool = False,
    ) -> None:
        self._questions, self._by_key = questions, by_key
        self._given, self._precedent = mapping or Mapping(), precedent or Precedent()
        self._layout = layout = self._open(file, name, expected_names(questions, self._given, self._precedent))
        self._inner = self._inner_columns()
        self._header = layout.header + [inner.name for inner in self._inner.values()]
        self._names = column_names(self._header)
        self._sample: list[GridRow] = []
        with suppress(InputError):
            self._sample.extend(_shown(row) for row in first(self._cells(Findings(), self._inner), _SAMPLE_ROWS))
        self._surveys: dict[tuple[int, ...], TagSurvey] = {}
        self._roles, self._tags = self._settle()
        self.asks = layout.asks + self._roles.asks
        self.warnings = layout.warnings + self._roles.warnings
        if layout.encoding == "cp1252" and not self._given.encoding:
            self.warnings.append(
                "The file is not UTF-8, so it was read as Windows-1252. If letters look wrong, choose its encoding."
                + in_a_mapping({"encoding": "cp1251"})
            )

    def _open(self, file: BinaryIO, name: str, expected: set[str]) -> Layout:
        """Open the file. Where it does not show its own encoding or header, the earlier files' are used."""
        given, earlier = self._given, self._precedent
        layout = open_layout(file, given, name, expected, earlier.encoding)
        if earlier.headerless and layout.top and not given.header_given and not recognised(layout.header, expected):
            return open_layout(file, given.model_copy(update={"header": None}), name, expected, earlier.encoding)
        return layout

    def _inner_columns(self) -> dict[int, InnerColumn]:
        layout, given = self._layout, self._given
        if layout.records:
            return {}
        named = [
            name
            for name in (*self._precedent.columns, *given.columns, *(given.tags or ()), given.key)
            if isinstance(name, str)
        ]
        return inner_columns(
            column_names(layout.header), lambda: layout.cells(Findings()), self._questions or (), named
        )

    def _cells(self, findings: Findings, wanted: Container[int]) -> Cells:
        """Return each row's cells, followed by those of the inner columns.

        A column that is not `wanted` is left empty.
        """
        rows, width = self._layout.cells(findings), len(self._layout.header)
        inner = [one if index in wanted else None for index, one in self._inner.items()]
        if not any(inner):
            return rows
        return ((line, cells[:width] + [one and one.cell(cells) for one in inner]) for line, cells in rows)

    def _settle(self) -> tuple[Roles, TagCells]:
        """Give each column its role, and work out the labels that the columns of tags give."""
        given, earlier = self._given, self._precedent
        roles = self._roles_under(given)
        if given.tags is None and (found := self._find_tags(roles)):
            if not roles.labels.keys() >= found.keys():
                roles = self._roles_under(given.model_copy(update={"tags": found}))
            roles.tags = found
            roles.warnings += [
                f"{quoted(key)} is read as tags, with a yes or a no for each. To prevent that, give it another role."
                + in_a_mapping({"tags": []})
                for key in found
                if key not in (earlier.tags or ())
            ]
        surveys = {key: self._survey(roles, roles.labels[key]) for key in roles.tags}
        others = [key for key in roles.labels if key not in roles.tags and (self._questions or key not in roles.meta)]
        others += [qid for qid, question in (self._questions or {}).items() if question["type"] != "noul"]
        tags = TagCells(surveys, roles.tags, earlier.tags or {}, given.empty_tags, others)
        roles.asks += tags.asks
        roles.asks += [
            f"The tags under {quoted(key)} cannot be given other meanings. Rename them in the file."
            for key in roles.tags
            if Names(given.values or ()).alike(key)
        ]
        roles.warnings += tags.warnings
        return roles, tags

    def _roles_under(self, mapping: Mapping) -> Roles:
        if self._layout.records:
            return labels_of_records(self._names, mapping)
        return settle(
            self._header, self._inner, self._sample, self._questions, mapping, self._precedent, by_key=self._by_key
        )

    def _find_tags(self, roles: Roles) -> dict[str, list[str] | None]:
        """Find the columns that listed tags in earlier files, or that show by their names and cells that they do."""
        earlier, ids, keys = self._precedent, Names(self._questions or ()), column_keys(self._names, self._inner)
        known = earlier.tags or {}
        found = {key: known[key] if key in earlier.chosen_tags else None for key in roles.labels if key in known}
        columns = dict(roles.labels)
        if self._questions and self._given.labels is None and not self._layout.records:
            taken = Names([*earlier.columns, *map(str, self._given.columns)])
            columns |= {
                keys[index]: index
                for index, name in enumerate(self._names[: len(self._layout.header)])
                if is_named_like_tags(name) and not taken.alike(name) and index not in (*roles.state, *roles.hidden)
            }
        for key, index in columns.items() if self._questions or earlier.tags is None else ():
            is_spare = key in roles.meta and not is_named_like_tags(key)
            if key in found or is_spare or ids.alike(key) or self._names[index].startswith(META_PREFIX):
                continue
            # Only a column that may be one is read to its end.
            cells = (row[index] for _, row in self._sample)
            likely = index in roles.repeated or any(list_in(cell) is not None for cell in cells)
            likely = likely or bool(self._questions and is_named_like_tags(key))
            if likely and self._survey(roles, index).shows_tags(self._questions, roles.labels):
                found[key] = None
        return found

    def _survey(self, roles: Roles, index: int) -> TagSurvey:
        def cells() -> Iterator[Any]:
            with suppress(InputError):  # it comes up again when the rows are read
                for _, row in self._cells(Findings(), group):
                    yield _joined(row, group) if index in roles.repeated else row[index]

        if (group := tuple(roles.repeated.get(index, [index]))) not in self._surveys:
            self._surveys[group] = TagSurvey.of(cells())
        return self._surveys[group]

    @property
    def key(self) -> str | None:
        """Return the field of a row's meta that holds the value of the mapping's `key`."""
        if self._layout.records and self._given.key is not None:
            return column_key(str(self._given.key))
        return next((key for key, index in self._roles.meta.items() if index == self._roles.key), None)

    @property
    def values(self) -> Values:
        """Return what label cells stand for, as the mapping says, or else as earlier files had it."""
        return with_earlier_values(self._given.values, self._precedent.values, self._questions)

    def as_precedent(self) -> Precedent:
        """Return what the next file that is added after this one should follow."""
        earlier, columns = self._precedent, self._tags.columns
        precedent = earlier.model_copy(update={"values": earlier.values | self.values})
        precedent.tags = {key: tags for key, tags in (earlier.tags or {}).items() if key not in self._roles.labels}
        precedent.chosen_tags = [key for key in earlier.chosen_tags if key in precedent.tags]
        precedent.tags |= {column.key: column.tags for column in columns}
        precedent.chosen_tags += [column.key for column in columns if column.chosen]
        if self._layout.records:
            return precedent
        headed = [name for i, name in enumerate(self._names) if self._header[i].strip() and i not in self._roles.hidden]
        return precedent.with_file(headed, self.mapping(by_name=True))

    def remapped(self, questions: Questions | None, mapping: Mapping) -> "DataFile":
        """Give the columns other roles, and take the layout as settled. The file is not opened again."""
        other = copy(self)
        other._questions, other._given = questions, mapping
        other._roles, other._tags = other._settle()
        other.asks = other._roles.asks
        other.warnings = [warning for warning in self.warnings if warning not in self._roles.warnings]
        other.warnings += other._tags.warnings
        return other

    def rows(self, findings: Findings) -> Iterator[LabeledRow]:
        """Yield the good rows. Raise at the end if `findings`, to which the caller may add, holds problems."""
        if self.asks:
            raise InputError(
                f"It is not clear how to read the file. Its columns are {listed(self._names, 30)}.",
                [Problem(None, ask) for ask in self.asks],
            )
        count, read = 0, LabelCells(self._questions, self.values).read
        try:
            for typed in self._read(findings):
                if typed is not None and (row := read(typed, findings)) is not None:
                    count += 1
                    if count > MAX_ROWS:
                        raise refusal(_too_many_rows(), row.line)
                    yield row
        except InputError as error:
            if error.problems == findings.problems or not findings.problems:
                raise
            findings.problems += error.problems or [Problem(None, error.detail)]
        findings.raise_problems("The file")
        if not count:
            raise refusal(NO_ROWS)

    def refuse_if_too_long(self) -> None:
        """Refuse a file with too many rows. This is much quicker than reading up to the row that is one too many."""
        if self._layout.exceeds(MAX_ROWS):
            raise refusal(_too_many_rows())

    def _read(self, findings: Findings) -> Iterator[LabeledRow | None]:
        if self._layout.records:
            records = self._layout.records(findings)
            rows = _jev_eval_rows(records if self.key is None else _keyed(records, self.key), findings)
        else:
            rows = self._mapped_rows(findings)
        return (row and self._tags.read(row, findings) for row in rows) if self._roles.tags else rows

    def _mapped_rows(self, findings: Findings) -> Iterator[LabeledRow | None]:
        roles = self._roles
        used = {*roles.state, *roles.labels.values(), *roles.meta.values()}
        unnamed = [i for i, heading in enumerate(self._layout.header) if not heading.strip() and i not in used]
        for index, problem in self._layout.unknown.items():
            if index in (*roles.state, *roles.labels.values()):
                findings.add(problem.line, problem.message)
            elif index in used:
                findings.warn(problem.message)
        fields = self._state_fields()
        for line, cells in self._cells(findings, used):
            if unnamed and (strays := [index for index in unnamed if not is_empty(cells[index])]):
                for index in strays:
                    findings.warn(f"Column {index + 1} has no heading, so its cells are left out", line)
                if all(is_empty(cells[index]) for index in used):
                    continue
            if roles.repeated:
                lists = {index: _joined(cells, group) or "" for index, group in roles.repeated.items()}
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

    def _state_fields(self) -> dict[str, int]:
        """Name the keys of a state of several columns. A field keeps its own name, unless two have the same."""
        state = self._roles.state
        own = {self._inner[index].path[-1] if index in self._inner else self._names[index]: index for index in state}
        return own if len(own) == len(set(state)) else {self._names[index]: index for index in state}

    def mapping(self, *, by_name: bool = False) -> Mapping:
        """Return the given mapping, with all that was worked out filled in."""
        layout, roles, given = self._layout, self._roles, self._given
        # A repeated heading names all of its columns, so one that was given by its number stays so.
        numbers = set() if by_name else set(map(str, given.columns))
        names: list[Column] = [
            number if str(number) in numbers and self._header.count(heading) > 1 and heading.strip() else name
            for number, (name, heading) in enumerate(zip(self._names, self._header, strict=True), 1)
        ]
        parts: dict[str, Any] = {"sheet": layout.sheet, "encoding": layout.encoding, "records": layout.place}
        if layout.top:
            parts["header"] = layout.header_line
        if not layout.records:
            parts["state"] = [names[index] for index in roles.state]
            parts["labels"] = {key: names[index] for key, index in roles.labels.items()}
            parts["meta"] = [names[index] for index in roles.meta.values()]
        parts["tags"] = roles.tags if roles.tags or given.tags is not None else None
        parts["empty_tags"] = given.empty_tags
        key = given.key if roles.key is None else names[roles.key]
        return Mapping(**parts, first_level=given.first_level, values=given.values, key=key)

    def preview(self) -> FilePreview:
        layout, findings = self._layout, Findings()
        cells = self._sample[:PREVIEW_ROWS]
        rows: list[LabeledRow] = []
        problems = findings.problems
        if not self.asks:
            try:
                rows.extend(first(self.rows(findings), PREVIEW_ROWS))
            except InputError as error:
                problems = error.problems or [Problem(None, error.detail)]
        return FilePreview(
            format=layout.format,
            sheets=layout.sheets,
            sheet=layout.sheet,
            encoding=layout.encoding,
            separator=layout.separator,
            header=layout.header_line,
            top=[_shown(row) for row in layout.top[:PREVIEW_ROWS]],
            records=layout.places,
            columns=self._names,
            keys=column_keys(self._names, self._inner),
            cells=[(line, row[: len(self._names)]) for line, row in cells],
            rows=rows,
            mapping=self.mapping(),
            needs_columns=layout.records is None,
            likely_state=self._likely_state(),
            asks=self.asks,
            problems=problems,
            warnings=self.warnings + findings.warnings,
            tags=self._tags.columns,
            repeated=self._roles.repeated,
        )

    def _likely_state(self) -> str | None:
        """Choose the longest text among the columns that neither earlier files nor the questions gave another role."""
        known = Names([*self._precedent.columns, *(self._questions or ())])
        columns = {
            name: [row[index] for _, row in self._sample if row[index].strip()]
            for index, name in enumerate(self._names)
            if index not in self._roles.hidden and not known.alike(name) and not name.startswith(_PREFIXES)
        }
        texts = [name for name, cells in columns.items() if reads_like_text(name, cells)]
        return max(texts, key=lambda name: sum(map(len, columns[name])), default=None)

    def counted_preview(self, most: int = COUNTED_ROWS) -> FilePreview:
        """Preview the file, with the warnings of its first `most` rows and the cells among them that are no labels."""
        found, findings, cells = self.preview(), Findings(), LabelCells(self._questions, self.values)
        if self.asks:
            return found
        try:
            rows = filter(None, self._read(findings))
            for row in islice(rows, most):
                cells.note(row)
                cells.read(row, findings)
            findings.cut_short = next(rows, None) is not None
        except InputError:
            findings.cut_short = True
        warnings, values = self.warnings + findings.warnings, cells.odd_values(self._given.first_level)
        return replace(found, warnings=warnings, values=values, partly_counted=findings.cut_short)


def _too_many_rows() -> str:
    return f"The file has more than {MAX_ROWS:,} rows. Split it."


def _joined(cells: list[Any], indexes: Iterable[int]) -> list[Any]:
    return [cells[index] for index in indexes if not is_empty(cells[index])]


def _shown(row: tuple[int, list[Any]]) -> GridRow:
    return row[0], ["" if cell is None else text_of(cell)[:_PREVIEW_CHARS] for cell in row[1]]


def _keyed(records: Records, key: str) -> Records:
    """Move a key that stands beside the meta into it, for rows in jev-eval's shape."""
    for line, record in records:
        if key in record and key not in ROW_KEYS and type(meta := record.get("meta") or {}) is dict:
            record["meta"] = meta | {key: record.pop(key)}
        yield line, record


def _jev_eval_rows(records: Records, findings: Findings) -> Iterator[LabeledRow | None]:
    for line, record in records:
        labels, meta = record.get("labels"), record.get("meta")
        if not record.keys() <= ROW_KEYS:
            others = [key for key in record if key not in ROW_KEYS]
            if missing := [key for key in ("state", "labels") if key not in record]:
                findings.add(line, f"The row has {listed(others)} but no {quoted(missing[0])}, as the others have.")
                continue
            for key in others:
                findings.warn(
                    f'{quoted(key)} is left out; to keep it as a field, write "meta": {{{quoted(key)}: …}}', line
                )
        if labels is not None and type(labels) is not dict:
            findings.add(line, f'"labels" must name each question, as in {{"team": "tech"}}, not be {quoted(labels)}.')
        elif meta is not None and type(meta) is not dict:
            findings.add(line, f'"meta" must name each field, as in {{"source": "chat"}}, not be {quoted(meta)}.')
        else:
            yield checked_row(record.get("state"), labels or {}, meta or {}, line, findings)
