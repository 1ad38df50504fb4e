"""What people and programs send: request bodies and forms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from starlette.datastructures import FormData

from jevboard.errors import InputError, Problem
from jevboard.formats.limits import MAX_FILE_BYTES

M = TypeVar("M", bound=BaseModel)

MAX_BODY_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + 2**20  # for a route that takes a file, as its `max_body_size`

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]

_PLAINLY = {
    "int_parsing": "type a whole number.",
    "int_from_float": "type a whole number.",
    "float_parsing": "type a number, with a point for decimals.",
    "finite_number": "type a number.",
    "greater_than": "it must be above {gt:,.12g}.",
    "greater_than_equal": "it must be at least {ge:,.12g}.",
    "less_than": "it must be below {lt:,.12g}.",
    "less_than_equal": "it must be at most {le:,.12g}.",
    "string_too_short": "this is too short.",
    "string_too_long": "it may have at most {max_length:,} characters.",
    "string_pattern_mismatch": "this has characters that are not allowed here, or is too long.",
}


class Body(BaseModel):
    """A request body. A mistyped field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Shown(BaseModel):
    """A response body, read from a record's attributes. It is built on first use, which shortens a restart."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)


async def _form(request: Request) -> FormData:
    request.state.form = form = await request.form(max_part_size=MAX_BODY_BYTES)
    return form


# A page's form. Asking for it also lets templates show what was typed.
Typed = Annotated[FormData, Depends(_form)]


def text_of(form: Mapping[str, Any], name: str) -> str:
    value = form.get(name)
    return value if isinstance(value, str) else ""


def parse(model: type[M], form: Mapping[str, Any], **given: Any) -> M:
    """The model's fields from a form, where blank means absent, and from `given`."""
    fields = {name: text_of(form, name) for name in model.model_fields if text_of(form, name).strip()}
    return validate(model, fields | given)


def validate(model: type[M], fields: Any) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors()) from None


@dataclass(frozen=True)
class Complaint:
    """As a page shows it. page.js puts the label of the form's `field` in place of `subject`."""

    field: str
    subject: str
    said: str


class Invalid(InputError):
    """`detail` and `problems` name fields as programs know them, and `complaints` as people do."""

    def __init__(self, messages: list[str], complaints: list[Complaint]) -> None:
        super().__init__(" ".join(messages), [Problem(None, message) for message in messages if len(messages) > 1])
        self.complaints = complaints


def invalid(errors: Iterable[Mapping[str, Any]]) -> Invalid:
    """Pydantic's complaints as one refusal that names the fields and never echoes their values."""
    messages, complaints = [], []
    for error in list(errors)[:20]:
        parts = [part for part in error["loc"] if part not in ("body", "query", "path")]
        said = str(error["msg"]).removeprefix("Value error, ").rstrip(".")
        said = {"extra_forbidden": "there is no such field", "missing": "this is required"}.get(error["type"], said)
        if error["type"] == "json_invalid":
            parts, said = [], "The body is not valid JSON"
        place = subject = ".".join(map(str, parts))
        said = f"{said[0].lower() if place else said[0].upper()}{said[1:]}."
        messages.append(f"{place}: {said}" if place else said)
        if place and (plain := _PLAINLY.get(error["type"])):
            said = plain.format_map(error.get("ctx", {}))
        # A longer path leads into a document that someone wrote, where its keys are the names to look for.
        if parts and all(isinstance(part, int) for part in parts[1:]) and error["type"] != "extra_forbidden":
            place = str(parts[0])
            subject = place[:1].upper() + place.removesuffix("_id")[1:].replace("_", " ")
        complaints.append(Complaint(place, subject, said))
    return Invalid(messages, complaints)
