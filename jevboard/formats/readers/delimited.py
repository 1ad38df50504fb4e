"""CSV and TSV files as rows of cells."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO, TextIO

from jevboard.errors import InputError
from jevboard.formats.limits import MAX_CELL_CHARS, MAX_ROW_CHARS
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, refusal
from jevboard.formats.readers.header import Grid, GridRow, find_header, is_blank, recognised, top_rows
from jevboard.formats.readers.layout import Layout, table_layout
from jevboard.formats.text import count_bytes, lines_of, open_text

_SEPARATORS = "\t;,|"
_SAMPLE_CHARS = 2**18
_FENCE = ["```"]  # left behind when a table is copied from a chat


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    padded: bool = False


def open_delimited(file: BinaryIO, encoding: str, mapping: Mapping, expected: set[str]) -> Layout:
    dialect = _find_dialect(file, encoding, expected)

    def grid(findings: Findings) -> Grid:
        with open_text(file, encoding) as text:
            yield from _rows(text, dialect, findings)

    layout = table_layout("tsv" if dialect.separator == "\t" else "csv", grid, mapping, expected)

    def exceeds(rows: int) -> bool:
        most = rows + (layout.header_line or 0)
        if count_bytes(file, b"\n", b"\r") < most:
            return False
        # Titles may be fewer rows than lines. What this misses by is caught when the rows are read.
        return any(islice(grid(Findings()), most, None))

    return replace(layout, encoding=encoding, separator=dialect.separator, exceeds=exceeds)


def _find_dialect(file: BinaryIO, encoding: str, expected: set[str]) -> Dialect:
    """Find the separator that gives the best header and the most even rows. Titles and prose mislead csv.Sniffer."""
    # The limit is the whole process's, and its default is below the length of a long state.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    with open_text(file, encoding) as text:
        sample = text.read(_SAMPLE_CHARS)
    tops = {
        separator: top_rows(enumerate(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), 1))
        for separator in _SEPARATORS
    }
    if blank := [separator for separator, top in tops.items() if not top]:
        return Dialect(blank[0])
    separator = max(tops, key=lambda separator: _merit(tops[separator], expected))
    headings = find_header(tops[separator], expected)[1]
    dialect = Dialect(separator, padded=len(headings) > 1 and all(cell.startswith(" ") for cell in headings[1:]))
    return replace(dialect, quoted=False) if separator == "\t" and _is_unquoted(file, encoding) else dialect


def _merit(top: list[GridRow], expected: set[str]) -> tuple[int, float]:
    line, headings = find_header(top, expected)
    names = recognised(headings, expected)
    even = [len(cells) == len(headings) for number, cells in top if number >= line]
    # Counted against all rows, so that one late row that happens to hold a separator does not pass for a table.
    return names, sum(even) / len(top) if names or len(headings) > 1 else 0


def _is_unquoted(file: BinaryIO, encoding: str) -> bool:
    """Say whether a TSV's quotes are only text: they do not parse as quoting, and each line is a whole row."""
    if not count_bytes(file, b'"'):
        return False
    with open_text(file, encoding) as text, suppress(InputError):
        findings = Findings()
        if not any(findings.problems for _ in _rows(text, Dialect("\t"), findings)) and not findings.problems:
            return False
    with open_text(file, encoding) as text:
        return len({line.count("\t") for line in lines_of(text) if line.strip()}) == 1


def _rows(text: TextIO, dialect: Dialect, findings: Findings) -> Grid:
    chars = line = 0

    def lines() -> Iterator[str]:
        nonlocal chars
        for one in lines_of(text):
            if (chars := chars + len(one)) > MAX_ROW_CHARS:
                raise refusal(f"The row is longer than {MAX_ROW_CHARS:,} characters. Close its quotes.", line)
            yield one

    reader = csv.reader(
        lines(),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=True,
    )
    while True:
        chars, line = 0, reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                message = f"A cell is longer than {MAX_CELL_CHARS:,} characters. Shorten it, or close its quote."
                raise refusal(message, line) from None
            findings.add(line, 'A quoted cell does not end where it should. Close it, and write a " inside it as "".')
        else:
            if not is_blank(cells) and cells != _FENCE:
                yield line, cells
