"""Opening a data file: its format, its layout, and a way to stream its records."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

from jevboard.errors import InputError
from jevboard.formats.columns import LABELS_PREFIX, META_PREFIX
from jevboard.formats.delimited import delimited_rows, find_dialect
from jevboard.formats.header import SAMPLE_ROWS, Grid, GridRow, find_header, looks_like_data, recognised, top_rows
from jevboard.formats.json_records import Records, line_records, spread_records
from jevboard.formats.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, listed, quoted, refusal
from jevboard.formats.spelling import Names, fold
from jevboard.formats.text import encoding_of, open_text
from jevboard.formats.workbook import Workbook

NO_ROWS = "The file has no rows."
ROW_KEYS = frozenset({"state", "labels", "meta"})

Cells = Iterator[tuple[int, list[Any]]]

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx without a password",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF. Save the rows as CSV, xlsx or JSONL",
    b"PAR1": "Parquet. Save the rows as CSV or JSONL",
}


@dataclass
class Source:
    """A file seen as a table. Each call of `cells` or `records` reads it from the start."""

    format: str
    header: list[str]
    cells: Callable[[Findings], Cells]
    records: Callable[[Findings], Records] | None = None  # only for rows in the specification's own shape
    encoding: str | None = None
    separator: str | None = None
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    header_line: int | None = None
    top: list[GridRow] = field(default_factory=list)
    asks: list[str] = field(default_factory=list)


def open_source(file: BinaryIO, mapping: Mapping, name: str, expected: set[str]) -> Source:
    if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
        raise refusal(f"The file is larger than {MAX_FILE_BYTES // 2**30} GiB. Split it.")
    file.seek(0)
    magic = file.read(8)
    if magic.startswith(b"PK\x03\x04"):
        return _workbook_source(Workbook(file), mapping, expected)
    for start, description in _OTHER_FORMATS.items():
        if magic.startswith(start):
            raise refusal(f"The file is {description}.")

    encoding = mapping.encoding or encoding_of(file)
    with open_text(file, encoding) as text:
        head = text.read(2**16).lstrip()
    if "\0" in head[:4]:
        raise refusal('The file is not text. If it is UTF-16, say {"encoding": "utf-16-le"} in the mapping.')
    suffix = os.path.splitext(name)[1].lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"|\[\s*(\{|\]\s*$)', head):
        return _json_source(file, encoding, head, mapping)
    dialect = find_dialect(file, encoding, expected)
    kind = "tsv" if dialect.separator == "\t" else "csv"
    source = _table_source(kind, lambda findings: delimited_rows(file, encoding, dialect, findings), mapping, expected)
    source.encoding, source.separator = encoding, dialect.separator
    return source


def _workbook_source(book: Workbook, mapping: Mapping, expected: set[str]) -> Source:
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
    source = _table_source("xlsx", lambda _: book.rows(candidates[0]), mapping, expected)
    source.sheets, source.sheet = book.sheets, candidates[0]
    if len(candidates) > 1:
        source.asks.append(f'Which sheet holds the rows: {listed(candidates)}? Name it under "sheet" in the mapping.')
    return source


def _table_source(kind: str, grid: Callable[[Findings], Grid], mapping: Mapping, expected: set[str]) -> Source:
    findings = Findings()
    top = top_rows(grid(findings))
    if not top:
        findings.raise_problems("The file")
        raise refusal(NO_ROWS)
    asks = []
    if not mapping.header_given:
        line, header = find_header(top, expected)
        if not recognised(header, expected):
            findings.raise_problems("The file")
            asks.append(
                f'Is row {line} the header? Say {{"header": {line}}} in the mapping, or {{"header": null}} if there '
                "is none, and then give columns by number."
            )
            if looks_like_data((line, header), top):
                line = 0
    elif mapping.header is None:
        line = 0
    else:
        line, header = next((row for row in grid(Findings()) if row[0] >= mapping.header), (0, []))
        if line != mapping.header:
            raise refusal(f"Row {mapping.header} is empty, so it cannot be the header.")
    if not line:
        # A column that is empty all the way down, as a spreadsheet leaves them, is not named and so not used.
        used = {index for _, cells in top for index, cell in enumerate(cells) if cell.strip()}
        header = [str(index + 1) if index in used else "" for index in range(max(len(cells) for _, cells in top))]
    while len(header) > MAX_COLUMNS and not header[-1]:
        header = header[:-1]
    _check_width(len(header), line or None)
    return Source(
        kind, header, lambda findings: _body(grid(findings), line, header, findings),
        header_line=line or None, top=top, asks=asks,
    )  # fmt: skip


def _body(grid: Grid, header_line: int, header: list[str], findings: Findings) -> Cells:
    """The rows below the header, each as wide as it."""
    width = len(header)
    for line, cells in grid:
        if line <= header_line:
            if line < header_line and width > 1 and len(cells) == width and all(cells):
                findings.warn(f"Line {header_line} is the header, so the full rows above it are left out")
        elif header_line and width > 1 and cells[1:] == header[1:] and fold(cells[0]) == fold(header[0]):
            findings.warn("The header comes again among the rows, and is skipped there", line)
        elif len(cells) < width:
            if any(header[len(cells) :]):
                findings.warn("Some rows have fewer cells than the header, and the rest count as empty", line)
            yield line, cells + [""] * (width - len(cells))
        elif len(cells) > width and "".join(cells[width:]).strip():
            message = f"The row has {len(cells)} cells, but the table has {width} columns."
            findings.add(line, f"{message} Put quotes around text that holds the separator.")
        else:
            yield line, cells


def _check_width(columns: int, line: int | None) -> None:
    if columns > MAX_COLUMNS:
        raise refusal(f"The file has more than {MAX_COLUMNS:,} columns. Remove those that you do not need.", line)


def _json_source(file: BinaryIO, encoding: str, head: str, mapping: Mapping) -> Source:
    spread = bool(re.match(r"\[|\{[ \t]*[\r\n]", head))

    def records(findings: Findings) -> Records:
        with open_text(file, encoding) as text:
            yield from (spread_records if spread else line_records)(text, findings)

    def cells(findings: Findings) -> Cells:
        for line, record in records(findings):
            flat = _flattened(record)
            yield line, [flat.get(key) for key in header]

    findings = Findings()
    sample: list[dict[str, Any]] = []
    try:
        sample.extend(record for _, record in islice(records(findings), SAMPLE_ROWS))
    except InputError:
        if not sample:  # otherwise it comes up again, with the rest, when the rows are read
            raise
    if not sample:
        findings.raise_problems("The file")
        raise refusal(NO_ROWS)
    _check_not_wrapped(sample)
    as_specified = not mapping.columns and any(map(_is_specified, sample))
    keys = dict.fromkeys(key for record in sample for key in _flattened(record))
    if not as_specified and len(sample) == SAMPLE_ROWS:
        # A key may first appear on the last line.
        with suppress(InputError):
            for _, record in islice(records(Findings()), MAX_ROWS):
                keys.update(_flattened(record))
                if len(keys) > MAX_COLUMNS:
                    break
    header = list(keys)
    _check_width(len(header), None)
    return Source("json" if spread else "jsonl", header, cells, records if as_specified else None, encoding)


def _is_specified(record: dict[str, Any]) -> bool:
    return "state" in record and type(record.get("labels")) is dict


def _check_not_wrapped(sample: list[dict[str, Any]]) -> None:
    """An export such as {"data": [...]} would otherwise be read as one row with all the others as its state."""
    if len(sample) == 1 and not ROW_KEYS & sample[0].keys():
        for key, value in sample[0].items():
            if isinstance(value, list) and value and isinstance(value[0], dict):
                raise refusal(f"The rows seem to be inside {quoted(key)}. Save that array alone as the file.")


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    for key, prefix in (("labels", LABELS_PREFIX), ("meta", META_PREFIX)):
        if type(record.get(key)) is dict:
            record = record | {prefix + name: value for name, value in record[key].items()}
            del record[key]
    return record
