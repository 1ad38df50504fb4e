"""Writing CSV in which users' text is never a formula, and reading it back."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_UNWRITABLE = re.compile("[\x00\ud800-\udfff]")


def safe_cell(value: Any) -> str:
    """Turn a value into a cell.

    Text that a spreadsheet would run gets a leading apostrophe, and numbers stay numbers.

    So does text that `value_in` would otherwise take for an object, or for text with such an apostrophe.
    """
    if value is None:
        return ""
    if isinstance(value, dict | list | bool):
        return _UNWRITABLE.sub("\ufffd", json.dumps(value, ensure_ascii=False))
    if not isinstance(value, str):
        return str(value)
    text = _UNWRITABLE.sub("\ufffd", value)
    return f"'{text}" if _needs_guard(text) else text


def value_in(cell: str) -> Any:
    """Return the text or the object that `safe_cell` wrote.

    >>> [value_in(safe_cell(value)) for value in ["@bo", "'@bo", "'tis", [1], "[1]"]]
    ['@bo', "'@bo", "'tis", [1], '[1]']
    """
    if cell.startswith("'"):
        return cell[1:] if _needs_guard(cell) else cell
    return cell if (found := _object_in(cell)) is None else found


def _needs_guard(text: str) -> bool:
    text = text.lstrip("'")
    return not _PLAIN_NUMBER.fullmatch(text) if _FORMULA.match(text) else _object_in(text) is not None


def _object_in(text: str) -> Any:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            if json.dumps(value := json.loads(text), ensure_ascii=False, allow_nan=False) == text:
                return value
    return None


def csv_cell(value: Any) -> str:
    """Quote a cell. Every cell is quoted, so that none splits where Excel takes ; as the separator."""
    return '"' + safe_cell(value).replace('"', '""') + '"'


def csv_line(cells: Iterable[Any]) -> str:
    """Return one row, with its line end."""
    return ",".join(map(csv_cell, cells)) + "\r\n"


def csv_lines(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """Yield a whole file, to be encoded as UTF-8. It starts with the byte-order mark by which Excel knows that."""
    yield "\ufeff" + csv_line(header)
    yield from map(csv_line, rows)
