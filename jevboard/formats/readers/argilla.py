"""Argilla's records, nested or flattened. Suggestions, drafts and discarded responses are not labels."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from jevboard.formats.headings import META_PREFIX
from jevboard.formats.printed import printed_value
from jevboard.formats.problems import Findings
from jevboard.formats.readers.votes import agreed

NAME = "Argilla"
HEADING = "_server_id"  # gives away the header of a table of its records

_RESPONSES = ".responses"
_ITS_OWN = re.compile(
    r"fields|metadata|responses|suggestions|vectors|status|id|_server_id|inserted_at|updated_at"
    r"|.+\.responses(\.users|\.status)?|.+[.-]suggestion([.-](score|agent|metadata))?"
)
_PRINTED = re.compile(r"fields|metadata|responses|.+\.responses(\.status)?")


def recognises(record: dict[str, Any]) -> bool:
    if type(record.get("fields")) is dict and type(record.get("responses")) in (dict, list):
        return True
    return any(key.endswith((".responses.users", ".responses.status", "-suggestion-metadata")) for key in record)


def columns(record: dict[str, Any], line: int, findings: Findings) -> dict[str, Any]:
    responses = list(_responses(record))
    submitted = [(name, value) for name, value, status in responses if status == "submitted"]
    if unmarked := [(name, value) for name, value, status in responses if status is None]:
        submitted += _surely_submitted(unmarked, record, line, findings)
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


def _surely_submitted(
    votes: list[tuple[str, Any]], record: dict[str, Any], line: int, findings: Findings
) -> list[tuple[str, Any]]:
    """Choose among responses that have no status, as `to_json` saves them.

    A completed record has a submitted response, but may have drafts and discards beside it. So a question counts only
    if everyone who responded to the record answered it. Their answers must still agree.
    """
    answers = Counter(name for name, _ in votes)
    nested = record.get("responses")
    users = {one.get("user_id") for some in nested.values() for one in some or ()} if type(nested) is dict else ()
    everyone = max(len(users), *answers.values())
    sure = [vote for vote in votes if record.get("status") != "pending" and answers[vote[0]] == everyone]
    if len(sure) < len(votes):
        findings.count(
            "Only a flattened export tells submitted responses from drafts and discards. Responses that may be either "
            "give no label",
            line,
        )
    return sure


def is_table(header: list[str]) -> bool:
    """Say whether these are the headings of records that were saved as a table, with pandas or Hugging Face."""
    return {"fields", "responses", "suggestions"} <= set(header) or recognises(dict.fromkeys(header))


def record_in(header: list[str], cells: list[str]) -> dict[str, Any]:
    """Turn a table's row back into a record. Raises ValueError if a cell is not as Python or NumPy prints it."""
    record: dict[str, Any] = {name: cell or None for name, cell in zip(header, cells, strict=False) if name}
    for name, cell in record.items():
        if cell and (_PRINTED.fullmatch(name) or f"{name}-suggestion" in record):
            record[name] = printed_value(cell)
    return record


def _responses(record: dict[str, Any]) -> Iterator[tuple[str, Any, str | None]]:
    """Yield each of a record's responses as its question, its value and its status."""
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
