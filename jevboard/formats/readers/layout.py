"""What every reader gives, and the layout of any grid of cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jevboard.errors import Problem
from jevboard.formats.headings import LABELS_PREFIX, META_PREFIX
from jevboard.formats.limits import MAX_COLUMNS
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, in_a_mapping, quoted, refusal
from jevboard.formats.readers.header import Grid, GridRow, find_header, is_evident, looks_like_data, top_rows
from jevboard.formats.spelling import fold
from jevboard.formats.spreadsheet import value_in

NO_ROWS = "The file has no rows."
ROW_KEYS = frozenset({"state", "labels", "meta"})

Cells = Iterator[tuple[int, list[Any]]]
Records = Iterator[tuple[int, dict[str, Any]]]


@dataclass
class Layout:
    """A file seen as a table. Each call of `cells` or `records` reads it from the start."""

    format: str
    header: list[str]
    cells: Callable[[Findings], Cells]
    records: Callable[[Findings], Records] | None = None  # only for rows in jev-eval's own shape
    encoding: str | None = None
    separator: str | None = None
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    place: str | None = None  # of the rows in a JSON document, as the mapping's `records` names it
    places: dict[str, str] = field(default_factory=dict)  # where they may be, each with its description
    header_line: int | None = None
    top: list[GridRow] = field(default_factory=list)
    asks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why the file lacks some values of a column, by its index.
    unknown: dict[int, Problem] = field(default_factory=dict)
    # For a reader that can tell without parsing the rows that there are more than this many.
    exceeds: Callable[[int], bool] = lambda rows: False


def table_layout(kind: str, grid: Callable[[Findings], Grid], mapping: Mapping, expected: set[str]) -> Layout:
    findings = Findings()
    top = top_rows(grid(findings))
    if not top:
        findings.raise_problems("The file")
        raise refusal(NO_ROWS)
    asks = []
    if not mapping.header_given:
        line, header = find_header(top, expected)
        if not is_evident((line, header), top, expected):
            findings.raise_problems("The file")
            asks.append(
                f"Is row {line} the header? If there is none, the columns go by their numbers."
                + in_a_mapping({"header": line}, {"header": None})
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
        used = {index for _, row in top for index, cell in enumerate(row) if cell.strip()}
        header = [str(index + 1) if index in used else "" for index in range(max(len(row) for _, row in top))]
    while len(header) > MAX_COLUMNS and not header[-1]:
        header = header[:-1]
    check_width(len(header), line or None)

    def cells(findings: Findings) -> Cells:
        rows = _body(grid(findings), line, header, findings)
        return ((number, list(map(value_in, row))) for number, row in rows) if _is_download(header) else rows

    return Layout(kind, header, cells, header_line=line or None, top=top, asks=asks)


def _is_download(header: list[str]) -> bool:
    """Say whether these are the headings of a dataset or of a run's rows as they are downloaded, perhaps with more."""
    of_a_dataset = any(heading.startswith((LABELS_PREFIX, META_PREFIX)) for heading in header)
    return "state" in header and (of_a_dataset or {"row", "input_tokens", "seconds"} <= set(header))


def _body(grid: Grid, header_line: int, header: list[str], findings: Findings) -> Cells:
    """Yield the rows below the header, each as wide as it."""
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


def check_header(names: list[str]) -> None:
    """Refuse a header whose names cannot become the keys of records."""
    check_width(len(names), None)
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise refusal(f"Two columns are named {quoted(twice)}. Rename one.")


def check_width(columns: int, line: int | None) -> None:
    if columns > MAX_COLUMNS:
        raise refusal(f"The file has more than {MAX_COLUMNS:,} columns. Remove those that you do not need.", line)
