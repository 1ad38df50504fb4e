"""Answers that always escalate, as one parameter of an address."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jevboard.errors import InputError
from jevboard.evals.questions import Lists, label_name

_LISTS = TypeAdapter(Lists)


def lists_as_typed(lists: Mapping[str, list[Any]] | None) -> str:
    named = {qid: list(map(label_name, answers)) for qid, answers in (lists or {}).items()}
    return json.dumps(named, separators=(",", ":")) if named else ""


def lists_typed(text: str) -> Lists:
    try:
        return _LISTS.validate_json(text)
    except ValidationError:
        raise InputError('Give the answers to escalate as JSON, such as {"team": ["fraud"]}.') from None
