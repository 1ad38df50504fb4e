"""A converter, run by `confined`, from the workbook on its standard input to rows of text.

calamine holds a sheet as one full rectangle, copies a shared string into each cell that uses it, and aborts the process
when memory runs out.

The first frame lists the sheets. Then each sheet has lists of `(line, cells)`, and a dict of its Survey that ends it.
"""

import datetime
import marshal
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import python_calamine as calamine

_FILLED = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^>/]{0,200}>""")
_FORMULA = re.compile(
    rb"<(?:\w+:)?c( [^>/]*>)\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
# A smaller rectangle is quick to load, however empty it is.
_SPARSE_FROM = 4_000_000
_FRAME_CHARS = 2**16


class _Cell(NamedTuple):
    row: int
    column: int
    name: str


@dataclass
class Survey:
    """What is known of a sheet besides its cells' text."""

    stray: str | None = None  # the cell that puts the sheet over a limit, such as T1000000
    too_long: bool = False
    # The columns that have such cells, by their letters, each with the first row that does.
    uncalculated: dict[str, int] = field(default_factory=dict)
    errors: dict[str, int] = field(default_factory=dict)


def frames(kind: str, limits: dict[str, int], only: list[str]) -> Iterator[bytes]:
    """Convert the sheets in `only`, or else the visible sheets."""
    book = calamine.CalamineWorkbook.from_filelike(sys.stdin.buffer)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    visible = {sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible for sheet in sheets}
    yield marshal.dumps(visible)
    for name in only or filter(visible.get, visible):
        survey = _survey_xlsx(name, limits) if kind == "xlsx" else Survey()
        has_merges = kind != "ods"  # calamine does not read those of OpenDocument
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges) if survey.stray is None else None
        if sheet and sheet.end and kind != "xlsx":
            rows, columns = (last + 1 for last in sheet.end)
            if columns > limits["columns"] or rows * columns > limits["cells"]:
                survey.stray, sheet = f"in row {rows:,} and column {columns:,}", None
        room, batch, size = limits["sheet_chars"], [], 0
        for line, cells in _rows(sheet, has_merges, survey) if sheet else ():
            room -= (chars := sum(map(len, cells)))
            if room < 0 or chars > limits["row_chars"]:
                survey.too_long = True
                break
            batch.append((line, cells))
            if (size := size + chars + len(cells)) > _FRAME_CHARS:
                yield marshal.dumps(batch)
                batch, size = [], 0
        yield marshal.dumps(batch)
        yield marshal.dumps({"name": name} | vars(survey))


def is_damage(error: Exception) -> bool:
    """Say whether the error is about the file's bytes. calamine's other errors are about how it was called."""
    parsers = calamine.PasswordError, calamine.XmlError, calamine.ZipError, zipfile.BadZipFile, zlib.error
    return type(error) is calamine.CalamineError or isinstance(error, (*parsers, ElementTree.ParseError))


def _survey_xlsx(name: str, limits: dict[str, int]) -> Survey:
    archive = zipfile.ZipFile(sys.stdin.buffer)
    # Some libraries store 0 for each formula, and ask for all to be calculated when the file is opened.
    stale = bool(re.search(rb"""fullCalcOnLoad=["'](1|true)""", archive.read("xl/workbook.xml")))
    with archive.open(_parts(archive)[name]) as part:
        return _survey(part, stale, limits)


def _parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the file in the archive that holds each sheet."""
    members = {name.lower(): name for name in archive.namelist()}
    links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
    targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = targets[next(value for key, value in sheet.items() if key.endswith("}id"))].lstrip("/")
        parts[sheet.get("name", "")] = members.get(target) or members.get(str(PurePosixPath("xl", target)), "")
    return parts


def _survey(part: IO[bytes], stale: bool, limits: dict[str, int]) -> Survey:
    survey, rest = Survey(), b""
    lowest = rightmost = _Cell(0, 0, "")
    rows, columns = 0, set[bytes]()
    while block := part.read(2**20):
        whole, _, rest = (rest + block).rpartition(b"row>")
        if filled := _FILLED.findall(whole):
            last_rows = dict(filled)
            rows, columns = rows + len({number for _, number in filled}), columns.union(last_rows)
            cells = [
                _Cell(int(row), column_number(name.decode()), (name + row).decode()) for name, row in last_rows.items()
            ]
            lowest, rightmost = max(lowest, *cells), max(rightmost, *cells, key=lambda cell: cell.column)
        for tag, value in _FORMULA.findall(whole) if b"f>" in whole else ():
            if (stale and value == b"0") or not (value or re.search(rb"""\bt=["'](str|inlineStr)""", tag)):
                _note(survey.uncalculated, tag)
    area = lowest.row * rightmost.column
    if rightmost.column > limits["columns"]:
        survey.stray = rightmost.name
    elif area > limits["cells"] or area > max(_SPARSE_FROM, 10 * rows * len(columns)):
        survey.stray = (lowest if lowest.row / rows >= rightmost.column / len(columns) else rightmost).name
    return survey


def _note(first_rows: dict[str, int], tag: bytes) -> None:
    for letters, number in _FILLED.findall(tag):
        first_rows.setdefault(letters.decode(), int(number))


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _column_letters(number: int) -> str:
    higher, last = divmod(number - 1, 26)
    return (_column_letters(higher) if higher else "") + chr(65 + last)


def _rows(sheet: calamine.CalamineSheet, has_merges: bool, survey: Survey) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    margin = [""] * sheet.start[1]
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        merged.setdefault(top + 1, []).append((left, bottom + 1))
    spans: list[tuple[int, int, str]] = []
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, values in enumerate(rows, 1):
        if values.count("") == len(values):
            continue
        if calamine.CellError in map(type, values):
            for number, value in enumerate(values, len(margin) + 1):
                if type(value) is calamine.CellError:
                    survey.errors.setdefault(_column_letters(number), line)
        cells = margin + [value if type(value) is str else _text(value) for value in values]
        # A label merged down several rows is stored in the first alone, but people read it in each.
        spans = [span for span in spans if span[1] >= line]
        spans += [(left, last, cells[left]) for left, last in merged.get(line, ()) if left < len(cells)]
        if "".join(cells).strip():
            for column, _, text in spans:
                cells[column] = text
            yield line, cells


def _text(value: Any) -> str:
    if isinstance(value, calamine.CellError):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        # Excel keeps and shows 15 digits. Past 2**53 a float's last digits are made up, and could be another id's.
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
