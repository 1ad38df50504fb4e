"""What people and programs send: request bodies and forms."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from starlette.datastructures import FormData

from app.core.kit.complaints import invalid
from jevboard.formats.limits import MAX_FILE_BYTES

M = TypeVar("M", bound=BaseModel)

MAX_BODY_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + 2**20  # for a route that takes a file, as its `max_body_size`

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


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
    """Read a model from a form, where blank means absent, and from `given`."""
    fields = {name: text_of(form, name) for name in model.model_fields if text_of(form, name).strip()}
    return validate(model, fields | given)


def validate(model: type[M], fields: Any) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors()) from None
