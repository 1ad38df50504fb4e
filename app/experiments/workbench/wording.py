"""The parts of a question that can be reworded without changing its labels."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from app.core.kit.wording import text
from jevboard.errors import InputError
from jevboard.evals.questions import Question
from jevboard.formats.config import parse_config
from jevboard.formats.problems import listed, quoted

_NOUL_KEYS = {"yes": "true", "no": "false"}


def descriptions_of(question: Question) -> dict[str, Any]:
    """Return a question's descriptions by label. A Score has none, since its levels are the labels themselves."""
    if question["type"] == "noul":
        return {name: (question.get("criteria") or {}).get(key) for name, key in _NOUL_KEYS.items()}
    return dict(question["criteria"]) if question["type"] == "choice" else {}


def reworded(qid: str, question: Question, instructions: Any, descriptions: Mapping[str, Any]) -> Question:
    """Change the given parts of a question and keep the rest. Raises InputError if the result is not valid."""
    known, edited = descriptions_of(question), dict(question)
    if unknown := [name for name in descriptions if name not in known]:
        raise InputError(f"{quoted(qid)} has no description for {listed(unknown)}.")
    if instructions is not None:
        edited["instructions"] = instructions
    keys = _NOUL_KEYS if question["type"] == "noul" else {}
    if changed := {keys.get(name, name): about for name, about in descriptions.items() if about != known[name]}:
        criteria = (question.get("criteria") or {}) | changed
        edited["criteria"] = {key: about for key, about in criteria.items() if about is not None or not keys} or None
    return parse_config({"questions": {qid: edited}}).questions[qid] if edited != question else question


def as_typed(value: Any) -> str:
    return "" if value is None else text(value, 2)


def from_typed(typed: str, before: Any) -> Any:
    """Read a field of the editor. An untouched field keeps its exact value, and JSON stays JSON while it is valid."""

    def plain(words: str) -> str:
        return words.replace("\r\n", "\n").replace("\r", "\n").strip()

    if plain(typed) == plain(as_typed(before)):
        return before
    if isinstance(before, dict | list):
        with suppress(ValueError, RecursionError):
            return json.loads(typed)
    return plain(typed) or None
