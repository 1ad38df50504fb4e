"""Writing CSV in which users' text is never a formula."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from jevboard.formats.spelling import text_of

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_UNWRITABLE = re.compile("[\x00\ud800-\udfff]")


def safe_cell(value: Any) -> str:
    """A value as a cell. Text that a spreadsheet would run gets a leading apostrophe; numbers stay numbers."""
    if value is None:
        return ""
    if not isinstance(value, str | dict | list | bool):
        return str(value)
    text = _UNWRITABLE.sub("\ufffd", text_of(value))
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def csv_cell(value: Any) -> str:
    """Every cell is quoted, so none splits where Excel takes ; as the separator."""
    return '"' + safe_cell(value).replace('"', '""') + '"'


def csv_line(cells: Iterable[Any]) -> str:
    """One row, with its line end."""
    return ",".join(map(csv_cell, cells)) + "\r\n"


def csv_lines(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """A whole file, to be encoded as UTF-8. It starts with the byte-order mark by which Excel knows that."""
    yield "\ufeff" + csv_line(header)
    yield from map(csv_line, rows)
