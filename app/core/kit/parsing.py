"""Parsing JSON in bulk."""

import json
from typing import Any

import msgspec


def parse_json(text: bytes | str, *, nan_as_text: bool = False) -> Any:
    """Parse as `json.loads` does. msgspec is several times as fast, but refuses NaN and half surrogate pairs.

    An answer from Jev may hold NaN. With `nan_as_text` it is still no number, and it can be shown and exported.
    """
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text, parse_constant=str if nan_as_text else None)
