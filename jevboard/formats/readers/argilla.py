"""Argilla's records, nested or flattened. Suggestions, drafts and discarded responses are not labels."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from jevboard.formats.columns import META_PREFIX
from jevboard.formats.problems import Findings
from jevboard.formats.readers.votes import agreed

NAME = "Argilla"

_RESPONSES = ".responses"
_ITS_OWN = re.compile(
    r"fields|metadata|responses|suggestions|vectors|status|id|_server_id|inserted_at|updated_at"
    r"|.+\.responses(\.users|\.status)?|.+[.-]suggestion([.-](score|agent|metadata))?"
)


def recognises(record: dict[str, Any]) -> bool:
    if type(record.get("fields")) is dict and type(record.get("responses")) in (dict, list):
        return True
    return any(key.endswith((".responses.users", ".responses.status", "-suggestion-metadata")) for key in record)


def columns(record: dict[str, Any], line: int, findings: Findings) -> dict[str, Any]:
    submitted = ((name, value) for name, value, status in _responses(record) if status in (None, "submitted"))
    others = {
        key: value for key, value in record.items() if not _ITS_OWN.fullmatch(key) and f"{key}-suggestion" not in record
    }
    metadata = record.get("metadata")
    meta = {"id": record.get("id")} | (metadata if type(metadata) is dict else {"metadata": metadata})
    return {
        **(record.get("fields") or {}),
        **others,
        **agreed(submitted, line, findings),
        **{META_PREFIX + key: value for key, value in meta.items() if value not in (None, "{}")},
    }


def _responses(record: dict[str, Any]) -> Iterator[tuple[str, Any, str | None]]:
    """Each as its question, its value and its status."""
    nested = record.get("responses") or {}
    if type(nested) is list:  # as the server gives them, one for each annotator
        for response in nested:
            for name, answer in (response.get("values") or {}).items():
                yield name, answer["value"], response.get("status")
        return
    # Version 1 saves a column for each question, beside one for its suggestion.
    for name, responses in (nested or {key: record[key] for key in record if f"{key}-suggestion" in record}).items():
        yield from ((name, response["value"], response.get("status")) for response in responses or ())
    for key in (key for key in record if key.endswith(_RESPONSES)):
        for value, status in zip_longest(record[key] or (), record.get(f"{key}.status") or ()):
            yield key.removesuffix(_RESPONSES), value, status
