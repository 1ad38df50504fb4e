"""When two keys, or two states, are the same row's."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from app.data.datasets.rows import StoredRow
from jevboard.errors import InputError
from jevboard.formats.problems import listed, quoted
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import Names, text_of, trim

_WHOLE = re.compile(r"(-?[0-9]+)\.0+")
_LONG_NUMBER = re.compile(r"[1-9][0-9]{15,}|[1-9]([.,][0-9]+)?[eE]\+[0-9]+")
_ROUNDED = re.compile(r"[0-9]{15}0+|.*\+.*")


def state_identity(state: Any) -> int:
    """Hash a state, ignoring what a spreadsheet or an editor may change. The hash holds only in this process."""
    if isinstance(state, str) and state.lstrip().startswith(("{", "[")):
        try:
            state = json.loads(state)
        except (ValueError, RecursionError):
            state = str(state)
    return hash(unicodedata.normalize("NFC", trim(text_of(state)).replace("\r\n", "\n").replace("\r", "\n")))


def key_text(value: Any) -> str | None:
    """Return the text by which keys are compared: 7, "7" and 7.0 are one key, and "007" is another."""
    if is_empty(value):
        return None
    text = trim(text_of(value))
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def rounded_keys(keys: Iterable[str | None]) -> set[str]:
    """Find the keys that a spreadsheet has cut to the 15 digits that it keeps of a number.

    At most one long key in ten ends in zeros by chance, so they count as rounded if most of them do.
    """
    long = [key for key in keys if key and _LONG_NUMBER.fullmatch(key)]
    rounded = list(filter(_ROUNDED.fullmatch, long))
    return set(rounded) if 2 * len(rounded) >= len(long) else set()


def key_reader(key: str, meta_fields: Iterable[str], state: Any) -> Callable[[StoredRow], Any]:
    """Make a function that reads a row's key from its meta, or else from its state. `state` is any one row's."""
    fields = list(meta_fields)
    # Rows from different files may spell the field differently. The file's own spelling comes first.
    if spellings := sorted(Names(fields).alike(key), key=lambda field: field != key):
        return lambda row: next((row.meta[field] for field in spellings if field in row.meta), None)
    if isinstance(state, dict) and (part := Names(state).find(key)) is not None:
        return lambda row: own.get(part) if isinstance(own := row.state, dict) else None
    has = f"Their fields are {listed(fields)}: give the file's column one of those names, or" if fields else "Instead,"
    raise InputError(f"The dataset's rows have no {quoted(key)} to match by. {has} match by text.")
