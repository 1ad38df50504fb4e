"""Finding the column that holds the text that Jev reads, where no mapping names it."""

from statistics import mean

from jevboard.formats.columns import Columns
from jevboard.formats.headings import (
    INPUT_NAMES,
    MESSAGE,
    STATE_NAMES,
    holds_single_words,
    holds_statuses,
    is_bookkeeping,
    reads_like_text,
)
from jevboard.formats.problems import quoted
from jevboard.formats.spelling import fold


def text_column(columns: Columns, free: list[int], fields: list[int], *, by_name_only: bool) -> int | str:
    """Choose the column that is named as the text, or else the only one that is left, if it reads like text.

    `free` are the columns with no role, and `fields` those inside them. If none will do, return a sentence that says
    why the likeliest does not, or no words at all.
    """

    def named(indexes: list[int], names: tuple[str, ...]) -> list[int]:
        return [index for index in indexes if fold(columns.own_name(index)) in names]

    free = [index for index in free if not columns.is_meta(index)]
    own = [index for index in free if index not in columns.inner]
    inside = list(filter(columns.is_outside_text_and_answers, fields)) if len(free) > 1 else []
    found = named(own, STATE_NAMES) or named(free, INPUT_NAMES) or named(inside, STATE_NAMES)
    messages = named(own, (MESSAGE,))
    # Beside another text, such as a subject, only the user knows which of them Jev is to read.
    if not found and messages and all(holds_single_words(columns.cells(other)) for other in {*free} - {*messages}):
        free = messages
    left = free or [index for index, heading in enumerate(columns.headings) if not heading and columns.cells(index)]
    if len(candidates := found or ([] if by_name_only else left)) != 1:
        return ""
    [index] = candidates
    name, cells = columns.names[index], columns.cells(index)
    if columns.sample and not cells:
        return f"The column {quoted(name)} is empty in the first rows. "
    if columns.sample and not found and not reads_like_text(name, cells):
        return f"Only the column {quoted(name)} is left, and it does not read like text. "
    if (
        fold(columns.headings[index]) == "state"
        and holds_statuses(cells)
        and (text := _longer_text(columns, index, free))
    ):
        return f"The column {quoted(name)} looks like a status, and {quoted(text)} like the text. "
    return index


def _longer_text(columns: Columns, index: int, free: list[int]) -> str | None:
    """Find a column whose cells are much longer than this one's, and at least as varied."""
    cells = columns.cells(index)
    others = {columns.names[other]: set(columns.cells(other)) for other in free if other != index}
    lengths = {
        name: mean(map(len, values))
        for name, values in others.items()
        if len(values) >= len(set(cells)) and not is_bookkeeping(name, values)
    }
    longest = max(lengths, key=lengths.__getitem__, default=None)
    return longest if longest and lengths[longest] > max(10, 1.5 * mean(map(len, cells))) else None
