"""JSON and files as responses."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from fastapi import Depends, Response
from fastapi.encoders import jsonable_encoder
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from app.core.kit.batches import in_batches


class AsciiJson(JSONResponse):
    """Escapes all but ASCII, so that even half a surrogate pair in a state goes out as it came in."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def verbatim(body: object, status: int = 200) -> AsciiJson:
    """Answer with JSON that holds states. Pydantic's own JSON fails on a key with half a surrogate pair."""
    plain = TypeAdapter(Any).dump_python(body)
    return AsciiJson(
        jsonable_encoder(plain, custom_encoder={datetime: to_jsonable_python}, sqlalchemy_safe=False), status
    )


def attachment(filename: str) -> dict[str, str]:
    plain = re.sub(r"[^A-Za-z0-9._-]+", "-", filename)[-120:]
    return {"Content-Disposition": f'attachment; filename="{plain}"'}


def saved_as(filename: str) -> Any:
    """Make a dependency that has browsers save a route's JSON. A link's own `download` would hide a refusal."""

    async def mark(response: Response) -> None:
        response.headers.update(attachment(filename))

    return Depends(mark)


def download(lines: Iterable[str], filename: str, media_type: str) -> StreamingResponse:
    """Stream text with its line ends. It runs after the request's session has closed, so it must open its own."""
    chunks = ("".join(batch).encode(errors="replace") for batch in in_batches(lines, len))
    return StreamingResponse(chunks, media_type=media_type, headers=attachment(filename))
