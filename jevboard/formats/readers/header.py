"""Finding a table's header among its first rows."""

from collections import Counter
from collections.abc import Iterable, Iterator

from jevboard.formats.headings import MESSAGE, is_named_like_tags
from jevboard.formats.rows import first
from jevboard.formats.spelling import fold, number_of

GridRow = tuple[int, list[str]]  # the line on which a row starts, and its cells
Grid = Iterator[GridRow]

SAMPLE_ROWS = 200
_HEADER_ROWS = 50
_HEADING_CHARS = 250


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(" \t\r\n\xa0\x1a")


def top_rows(grid: Iterable[GridRow]) -> list[GridRow]:
    return list(first((row for row in grid if not is_blank(row[1])), SAMPLE_ROWS))


def recognised(cells: list[str], expected: set[str]) -> int:
    return len(expected.intersection(fold(cell) for cell in cells if len(cell) <= _HEADING_CHARS))


def find_header(top: list[GridRow], expected: set[str]) -> GridRow:
    """Choose the first row with the most expected names, or else the first that is as full as the table is.

    Below a row that is as full as itself, a row needs more than a stray cell that reads "text": most of its cells.
    """
    # The first heading is empty above a data frame's index.
    filled = [1 + sum(bool(cell.strip()) for cell in cells[1:]) for _, cells in top]
    usual = max(Counter(filled).items(), key=lambda item: (item[1], item[0]))[0]
    names = [recognised(cells, expected) for _, cells in top[:_HEADER_ROWS]]
    possible = [
        index
        for index, count in enumerate(names)
        if filled[index] > max(filled[:index], default=0) or (count > 1 and 2 * count > filled[index])
    ]
    # Below repeated columns of tags, a row's cells may all be the names of questions.
    jiras = [index for index in possible if _repeats_tags(top[index][1])]
    return top[max(jiras[:1] or possible, key=lambda index: (names[index], filled[index] >= usual))]


def _repeats_tags(cells: list[str]) -> bool:
    """Say whether a row has a heading such as Labels several times, as Jira's header does."""
    times = Counter(cell for cell in cells if len(cell) <= _HEADING_CHARS)
    return any(count > 1 and is_named_like_tags(cell) for cell, count in times.items())


def is_evident(header: GridRow, top: list[GridRow], expected: set[str]) -> bool:
    """Say whether a row's names show it to be the header. A lone name does not if it is also a value in its column."""
    line, headings = header
    if _repeats_tags(headings):
        return True
    named = [index for index, heading in enumerate(headings) if recognised([heading], expected)]
    named = named or [index for index, heading in enumerate(headings) if fold(heading) == MESSAGE]
    if len(named) != 1:
        return bool(named)
    column = slice(named[0], named[0] + 1)
    # Files that were joined repeat the whole header, with a byte-order mark before it.
    others = (cells for number, cells in top if number != line and cells[1:] != headings[1:])
    return not any(cells[column] == headings[column] for cells in others)


def looks_like_data(header: GridRow, top: list[GridRow]) -> bool:
    """Say whether a heading is a number or a long text, or comes again in its own column."""
    line, headings = header
    below = [cells for number, cells in top if number > line]
    return any(
        len(heading) > _HEADING_CHARS
        or number_of(heading) is not None
        or any(cells[index : index + 1] == [heading] for cells in below)
        for index, heading in enumerate(headings)
        if heading.strip()
    )
