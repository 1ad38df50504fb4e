"""Excel workbooks as rows of cells, each cell as the text that a CSV of it would hold."""

import datetime
import re
import zipfile
import zlib
from typing import IO, Any, BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from jevboard.formats.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import listed, quoted, refusal
from jevboard.formats.readers.header import Grid, find_header, is_blank, recognised, top_rows
from jevboard.formats.readers.layout import NO_ROWS, Layout, table_layout
from jevboard.formats.spelling import Names

_DAMAGED = "The file is not an xlsx workbook, or is damaged. Save it again as .xlsx or as CSV."
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^>/]{0,200}>""")


def open_workbook(file: BinaryIO, mapping: Mapping, expected: set[str]) -> Layout:
    book = Workbook(file)
    if mapping.sheet is None:
        tops = {sheet: top for sheet in book.visible if (top := top_rows(book.rows(sheet)))}
        merits = {sheet: recognised(find_header(top, expected)[1], expected) for sheet, top in tops.items()}
        candidates = [sheet for sheet, merit in merits.items() if merit == max(merits.values())]
        if not candidates:
            raise refusal(NO_ROWS)
    else:
        numbered = {str(number): sheet for number, sheet in enumerate(book.sheets, 1)}
        named = Names(book.sheets).find(mapping.sheet) if isinstance(mapping.sheet, str) else None
        if not (sheet := named or numbered.get(str(mapping.sheet), "")):
            raise refusal(f"There is no sheet {quoted(mapping.sheet)}. The sheets are {listed(book.sheets)}.")
        candidates = [sheet]
    layout = table_layout("xlsx", lambda _: book.rows(candidates[0]), mapping, expected)
    layout.sheets, layout.sheet = book.sheets, candidates[0]
    if len(candidates) > 1:
        layout.asks.append(f'Which sheet holds the rows: {listed(candidates)}? Name it under "sheet" in the mapping.')
    return layout


class Workbook:
    def __init__(self, file: BinaryIO) -> None:
        try:
            _check_size(file)
            file.seek(0)
            self._book = CalamineWorkbook.from_filelike(file)
        except (zipfile.BadZipFile, zlib.error, CalamineError, EOFError, OSError, RuntimeError):
            raise refusal(_DAMAGED) from None
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        self._loaded: dict[str, CalamineSheet] = {}

    def rows(self, name: str) -> Grid:
        sheet = self._load(name)
        if sheet.start is None:
            return
        margin = [""] * sheet.start[1]
        merged: dict[int, list[tuple[int, int]]] = {}
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
            merged.setdefault(top + 1, []).append((left, bottom + 1))
        spans: list[tuple[int, int, str]] = []
        for line, values in enumerate(sheet.iter_rows(), 1):
            cells = margin + [value if type(value) is str else _text(value) for value in values]
            blank = is_blank(cells)
            # A label merged down several rows is stored in the first alone, but people read it in each.
            spans = [span for span in spans if span[1] >= line]
            spans += [(left, last, cells[left]) for left, last in merged.get(line, ()) if left < len(cells)]
            for column, _, text in spans:
                cells[column] = text
            if not blank:
                yield line, cells

    def _load(self, name: str) -> CalamineSheet:
        if name not in self._loaded:
            self._loaded.clear()
            try:
                self._loaded[name] = self._book.get_sheet_by_name(name)
            except CalamineError:
                raise refusal(_DAMAGED) from None
        return self._loaded[name]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        # Excel keeps and shows 15 digits.
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _check_size(file: BinaryIO) -> None:
    """calamine holds a sheet as one full rectangle, and ends the process if that does not fit in memory."""
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise refusal(_DAMAGED)
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise refusal(f"The workbook unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB. Save it as CSV.")
        for member in archive.infolist():
            # Reading each part to its end also shows up one that is larger than it claims.
            with archive.open(member) as part:
                _check_extent(part)


def _check_extent(part: IO[bytes]) -> None:
    rows = columns = 0
    tail = b""
    while block := part.read(2**20):
        if cells := _FILLED_CELL.findall(tail + block):
            letters, numbers = zip(*cells, strict=True)
            columns = max(columns, *map(_column_number, set(letters)))
            rows = max(rows, *map(int, set(numbers)))
        tail = block[-256:]
        if rows * columns > MAX_SHEET_CELLS:
            raise refusal(
                f"A sheet reaches row {rows:,} and column {columns:,}, which is more than {MAX_SHEET_CELLS:,} cells. "
                "Delete stray cells far from the table, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))
