"""Names and questions as another program recorded them, in a cache or a thresholds file."""

import re
from typing import Any

from jevboard.evals.questions import COMPOSITE
from jevboard.formats.json_values import flaw
from jevboard.formats.limits import MAX_OPTIONS

KINDS = ("choice", "score", "noul")
_NAME = re.compile("[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]{1,200}")


def is_name(value: Any) -> bool:
    """Say whether a value is text that any database can hold and any page can show, as a model's name must be."""
    return isinstance(value, str) and _NAME.fullmatch(value) is not None


def id_problem(qid: Any) -> str | None:
    """Return what is wrong with a question id, as the end of a sentence."""
    if qid == COMPOSITE:
        return "is the name of the row-level gate"
    return None if is_name(qid) else "must be 1 to 200 characters of text, with no control characters"


def question_problem(question: Any) -> str | None:
    """Return what keeps answers to a question from being scored, as the end of a sentence."""
    if not isinstance(question, dict) or question.get("type") not in KINDS:
        return 'must be an object whose "type" is choice, score or noul'
    if found := flaw(question):
        return found
    if question["type"] == "noul":
        return None
    criteria = question.get("criteria")
    if question["type"] == "score" and not isinstance(criteria, list):
        return 'must have a list of levels as its "criteria"'
    if question["type"] == "choice" and not (
        isinstance(criteria, dict | list) and all(isinstance(option, str) for option in criteria)
    ):
        return 'must have a map of options as its "criteria"'
    return None if 1 <= len(criteria or ()) <= MAX_OPTIONS else f'must have 1 to {MAX_OPTIONS} "criteria"'
