"""Writing a service's own values as JSON, and finding the group that one puts a row in."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping, Set
from enum import Enum
from typing import Any

_COMPACT = (",", ":")
_SMALLEST, _LARGEST = 1e-4, 2**53 - 1  # of the numbers that name a group


def written(value: Any) -> str:
    """Write a value as strict JSON. NaN and the infinities become text, as in what Jev's own SDKs send."""
    try:
        return json.dumps(value, separators=_COMPACT, allow_nan=False, default=_unwrapped)
    except (TypeError, ValueError):  # json takes no hook for keys or for floats
        return json.dumps(_plain(value), separators=_COMPACT)


def as_text(value: Any) -> str:
    """Give an id or a key as the text of its value."""
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain)


def field_in(meta: Any, field: str) -> Any:
    """Give a field of a row's meta as it would be logged, or None if it cannot be read."""
    try:
        value = (meta if type(meta) is dict else _plain(meta)).get(field)
        return value if type(value) is str else _plain(value)
    except Exception:
        return None


def with_fields(meta: Any, fields: dict[str, Any] | None) -> Any:
    """Give a row's meta with these fields in place of its own."""
    return {**_plain({} if meta is None else meta), **fields} if fields else meta


def group_name(value: Any) -> str | None:
    """Spell a plain value as its group. One with no spelling has no group."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)) and (value == 0 or _SMALLEST <= abs(value) <= _LARGEST):
        return str(int(value)) if value == int(value) else repr(float(value))
    if isinstance(value, list):
        names = [name for each in value if not isinstance(each, list) and (name := group_name(each))]
        return ", ".join(names) if names and len(names) == len(value) else None
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        return {as_text(key): _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    return _plain(_unwrapped(value))


def _unwrapped(value: Any) -> Any:
    """Take one step from an object towards JSON. Libraries are known by their methods, so that none is imported."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=as_text)  # its own order differs between processes, and so would its group
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="replace")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):  # pydantic 2
        return value.model_dump()
    if hasattr(value, "__fields__") and hasattr(value, "dict"):  # pydantic 1
        return value.dict()
    for method in ("isoformat", "to_dict", "tolist"):  # times, pandas, NumPy
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
