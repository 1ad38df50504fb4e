"""Strict JSON: no repeated keys, no NaN, no endless nesting."""

import json
import math
from typing import Any

from jevboard.formats.limits import MAX_NESTING
from jevboard.formats.problems import quoted

TOO_DEEP = f"is nested more than {MAX_NESTING} levels deep"


class RepeatedKeyError(ValueError):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise RepeatedKeyError(f"The key {quoted(key)} appears twice. Keep one.")
            seen.add(key)
    return value


DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def explain(error: ValueError | RecursionError) -> str:
    """Say why DECODER gave up."""
    if isinstance(error, RecursionError):
        return f"The JSON {TOO_DEEP}."
    if isinstance(error, RepeatedKeyError):
        return str(error)
    if not isinstance(error, json.JSONDecodeError):
        return "A number has too many digits. Put it in quotes."
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "The JSON stops before it is complete. Was it cut off?"
    return f"Not valid JSON: {error.msg.removesuffix(' at').lower()} near {quoted(error.doc[error.pos :][:24])}."


def flaw(value: Any, depth: int = 1) -> str | None:
    """Say what keeps a parsed value from being sent as JSON, as the end of a sentence, or return None."""
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            return TOO_DEEP
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) is not str and (found := flaw(item, depth + 1)):
                return found
    elif isinstance(value, float) and not math.isfinite(value):
        return "holds NaN or Infinity, which JSON does not allow"
    return None
