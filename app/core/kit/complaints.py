"""Wording what is wrong with a request twice: with the API's names for programs, and in plain words for a page."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from jevboard.errors import InputError, Problem
from jevboard.formats import problems

_MOST_COMPLAINTS = 20
_FOR_PROGRAMS = {"extra_forbidden": "there is no such field", "missing": "this is required"}
_FOR_PEOPLE = {
    "int_parsing": "type a whole number",
    "int_from_float": "type a whole number",
    "float_parsing": "type a number, with a point for decimals",
    "finite_number": "type a number",
    "bool_parsing": "choose yes or no",
    "date_from_datetime_parsing": "type a date, such as 2030-01-31",
    "datetime_from_date_parsing": "type a date, such as 2030-01-31",
    "greater_than": "it must be above {gt:,.12g}",
    "greater_than_equal": "it must be at least {ge:,.12g}",
    "less_than": "it must be below {lt:,.12g}",
    "less_than_equal": "it must be at most {le:,.12g}",
    "string_too_short": "this is too short",
    "string_too_long": "it may have at most {max_length:,} characters",
    "string_pattern_mismatch": "this has characters that are not allowed here, or is too long",
}
# What a page calls the fields whose own names, with spaces for underscores, would not do.
_NAMES = {
    "cron": "schedule",
    "fallback_accuracy": "the fallback's accuracy",
    "fallback_baseline_id": "the fallback's baseline",
    "fallback_cost": "the fallback's price",
    "gold": "label",
    "group_targets": "a target for each group",
    "max_cost": "spending cap",
    "max_escalation": "maximum escalation",
    "max_missed": "a limit on misses",
    "meta": "field",
    "predicted": "answer",
    "question_set_id": "questions",
    "retention_days": "days to keep decisions",
    "target_accuracy": "target accuracy",
    "targets": "a target for each question",
    "text_days": "days to keep the text",
    "timezone": "time zone",
    "url": "URL",
    "yes_precision": "yes precision",
}
# Only a name with an underscore is surely not an ordinary word. One in quotes is the user's own text.
_NAME_IN_A_SENTENCE = re.compile(rf"""(?<![\w"'“`.-])({"|".join(name for name in _NAMES if "_" in name)})\b""")


@dataclass(frozen=True)
class Complaint:
    """What a page says of one field. page.js puts the label of the form's `field` in place of `subject`."""

    field: str
    subject: str
    said: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.said}" if self.field else self.said


class Invalid(InputError):
    """`detail` and `problems` name fields as programs know them, and `complaints` as people do."""

    def __init__(self, messages: list[str], complaints: list[Complaint]) -> None:
        super().__init__(" ".join(messages), [Problem(None, message) for message in messages if len(messages) > 1])
        self.complaints = complaints


def invalid(errors: Iterable[Mapping[str, Any]]) -> Invalid:
    """Turn Pydantic's errors into one refusal, which names the fields and never echoes their values."""
    messages, complaints = [], []
    for error in list(errors)[:_MOST_COMPLAINTS]:
        kind, parts = error["type"], [part for part in error["loc"] if part not in ("body", "query", "path")]
        said = _FOR_PROGRAMS.get(kind) or str(error["msg"]).removeprefix("Value error, ").rstrip(".")
        if kind == "json_invalid":
            parts, said = [], "The body is not valid JSON"
        if not parts:
            messages.append(f"{_capitalized(said)}.")
            complaints.append(Complaint("", "", f"{_capitalized(for_a_page(said))}."))
            continue
        place, said = ".".join(map(str, parts)), said[0].lower() + said[1:]
        messages.append(f"{place}: {said}.")
        plain = _FOR_PEOPLE[kind].format_map(error.get("ctx", {})) if kind in _FOR_PEOPLE else for_a_page(said)
        field, keys = str(parts[0]), [part for part in parts[1:] if not isinstance(part, int)]
        if kind == "extra_forbidden" or (keys and field not in _NAMES):
            # The path leads into a document that someone wrote, where its keys are the names to look for.
            complaints.append(Complaint(place, place, f"{plain}."))
        else:
            name = _NAMES.get(field) or field.removesuffix("_id").replace("_", " ")
            complaints.append(Complaint(field, _capitalized(name), f"{plain}."))
    return Invalid(messages, complaints)


def invalid_field(field: str, said: str) -> Invalid:
    """Refuse one field for a reason that its type cannot know."""
    return invalid([{"type": "value_error", "loc": [field], "msg": said}])


def for_a_page(message: object) -> str:
    """Word an error or a message for a page: without the API's names, or the sentences that are for programs."""
    if isinstance(message, Invalid):
        return " ".join(map(str, message.complaints))
    said = problems.for_a_page(message.detail if isinstance(message, InputError) else message)
    return _NAME_IN_A_SENTENCE.sub(lambda name: _NAMES[name[0]], said)


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
