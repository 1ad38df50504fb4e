"""Parsing JSON in bulk."""

import json
from typing import Any

import msgspec


def parse_json(text: bytes | str, **options: Any) -> Any:
    """Parse as `json.loads` does. msgspec is several times as fast, but refuses NaN and half surrogate pairs."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text, **options)
