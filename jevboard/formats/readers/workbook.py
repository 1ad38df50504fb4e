"""Excel and OpenDocument workbooks as rows of cells, each cell as the text that a CSV of it would hold."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import takewhile
from typing import BinaryIO

from jevboard.errors import InputError, Problem
from jevboard.formats import limits
from jevboard.formats.mapping import Column, Mapping
from jevboard.formats.problems import in_a_mapping, listed, quoted, refusal
from jevboard.formats.readers import sheets
from jevboard.formats.readers.conversion import Conversion
from jevboard.formats.readers.header import Grid, find_header, is_blank, recognised, top_rows
from jevboard.formats.readers.layout import NO_ROWS, Layout, table_layout
from jevboard.formats.spelling import Names, fold

_DAMAGED = "The file is not a workbook, is damaged, or has a password. Save it again as .xlsx or as CSV."


def open_workbook(file: BinaryIO, kind: str, mapping: Mapping, expected: set[str]) -> Layout:
    book = _Workbook(file, kind)
    named = None if mapping.sheet is None else book.find(mapping.sheet)
    headers: dict[str, list[str]] = {}
    for sheet in filter(book.visible.get, book.visible):
        # A sheet that cannot be read is in the way only if it may be the one that is meant.
        with suppress(InputError) if named else nullcontext():
            if top := top_rows(book.rows(sheet)):
                headers[sheet] = find_header(top, expected)[1]
    merits = {sheet: recognised(header, expected) for sheet, header in headers.items()}
    best = max(merits.values(), default=0)
    candidates = [named] if named else [sheet for sheet, merit in merits.items() if merit == best]
    if not candidates:
        raise refusal(NO_ROWS)

    chosen = candidates[0]
    layout = table_layout(kind, lambda _: book.rows(chosen), mapping, expected)
    if len(candidates) > 1:
        layout.asks.append(f"Which sheet holds the rows: {listed(candidates)}?{in_a_mapping({'sheet': 'NAME'})}")
    shapes = {sheet: set(map(fold, header)) - {""} for sheet, header in headers.items()}
    if alike := [sheet for sheet in shapes if sheet != chosen and shapes[sheet] == shapes.get(chosen)]:
        layout.warnings.append(
            f"Only the sheet {quoted(chosen)} is read. The same columns are in {listed(alike)}, whose rows are left "
            "out. If the dataset still lacks them, use Add rows with this file and that sheet."
        )
    survey = book.surveys[chosen]
    for letters, line in survey.uncalculated.items():
        layout.unknown[sheets.column_number(letters) - 1] = Problem(
            line,
            f"The formula in {letters}{line} has never been calculated, so the file does not hold its value. "
            "Open the workbook in a spreadsheet program and save it.",
        )
    layout.warnings += [
        f"Cells in column {letters} that show an error, such as #N/A, count as empty (first on line {line})."
        for letters, line in survey.errors.items()
    ]
    return replace(layout, sheets=list(book.visible), sheet=chosen)


class _Workbook:
    """The sheets as `sheets.py` converts them."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file, self._kind = file, kind
        self.visible: dict[str, bool] = {}  # for every sheet
        self.surveys: dict[str, sheets.Survey] = {}
        self._starts: dict[str, tuple[Conversion, int]] = {}  # where each sheet's first frame is
        self._failure = self._convert([])
        if self._failure and not self.visible:
            raise self._failure

    def find(self, sheet: Column) -> str:
        numbered = {str(number): name for number, name in enumerate(self.visible, 1)}
        named = Names(self.visible).find(sheet) if isinstance(sheet, str) else None
        if not (name := named or numbered.get(str(sheet))):
            raise refusal(f"There is no sheet {quoted(sheet)}. The sheets are {listed(self.visible)}.")
        if name not in self.surveys and (failure := self._convert([name])):
            raise failure
        return name

    def rows(self, name: str) -> Grid:
        if (survey := self.surveys.get(name)) is None:
            raise self._failure or refusal(_DAMAGED)
        if survey.stray:
            raise refusal(
                f"The sheet {quoted(name)} reaches the cell {survey.stray}, which makes it too large to "
                "read. Delete stray cells far from the table, or save it as CSV."
            )
        if survey.too_long:
            raise refusal(
                f"The sheet {quoted(name)} holds more text than a row or a file may. Shorten it, or split it."
            )
        conversion, start = self._starts[name]
        for frame in takewhile(lambda frame: isinstance(frame, list), conversion.frames(start)):
            yield from (row for row in frame if not is_blank(row[1]))

    def _convert(self, only: list[str]) -> InputError | None:
        """Add these sheets, or else the visible ones. Return the reason if some are missing."""
        most = {"cells": limits.MAX_SHEET_CELLS, "columns": limits.MAX_COLUMNS, "row_chars": limits.MAX_ROW_CHARS}
        # OpenDocument writes a row once, with how often it is repeated.
        most["sheet_chars"] = limits.MAX_UNPACKED_BYTES if self._kind == "ods" else limits.MAX_FILE_BYTES
        too_large = (
            f"The workbook needs more than {limits.MAX_CONVERTER_BYTES // 2**30} GiB of memory to open. It has "
            "too many cells, stray cells far from the table, or a long text in very many cells. Save it as CSV."
        )
        conversion, start = Conversion("sheets", [self._kind, most, only], self._file, _DAMAGED, too_large), 1
        try:
            self.visible = next(conversion.frames())
            for index, frame in enumerate(conversion.frames(1), 1):
                if isinstance(frame, dict):
                    name = frame.pop("name")
                    self.surveys[name], self._starts[name] = sheets.Survey(**frame), (conversion, start)
                    start = index + 1
        except InputError as failure:
            return failure
        return None
