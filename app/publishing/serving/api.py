from typing import Any

from fastapi import Request, Response

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.access import GuardedRoute, Handler, Reader, api_router, lazily
from app.core.kit.responses import attachment
from app.publishing.revisions.channels import no_channel, no_revision
from app.publishing.serving import service

router = api_router("Thresholds")

_FILE: dict[str, Any] = {
    "response_model": dict[str, Any],
    "responses": {304: {"description": "The file is the one that If-None-Match names."}},
}


class _Polled(GuardedRoute):
    """Passes `fetch_channel` its two strings by hand. Left to FastAPI, that is two fifths of the request's time."""

    def permitted_handler(self) -> Handler:
        return lambda request: fetch_channel(
            request, request.state.actor, request.path_params["slug"], request.query_params.get("channel", PRODUCTION)
        )


async def fetch_channel(request: Request, actor: Reader, slug: str, channel: str = PRODUCTION) -> Response:
    """Fetch the file that a channel serves. While it is paused, that has no gates."""
    found = await service.on_channel(actor, slug, channel)
    if found is None:
        raise no_channel(channel)
    if request.method == "GET":
        service.note_fetch(found, actor, request.headers.get("user-agent", ""))
    return _respond(request, found.file, "private, no-cache")


_POLLED: dict[str, Any] = {"path": "/projects/{slug}/thresholds.json", "endpoint": fetch_channel}
router.add_api_route(**_POLLED, route_class_override=lazily(_Polled), **_FILE)
router.add_api_route(**_POLLED, route_class_override=lazily(_Polled), methods=["HEAD"], include_in_schema=False)


@router.head("/projects/{slug}/thresholds/{revision}.json", include_in_schema=False)
@router.get("/projects/{slug}/thresholds/{revision}.json", **_FILE)
async def fetch_revision(request: Request, actor: Reader, slug: str, revision: int) -> Response:
    """Fetch one revision's file, which never changes."""
    file = await service.numbered(actor, slug, revision)
    if file is None:
        raise no_revision(revision)
    response = _respond(request, file, "private, max-age=31536000, immutable")
    response.headers.update(attachment("thresholds.json"))
    return response


def _respond(request: Request, file: service.ServedFile, caching: str) -> Response:
    headers = {"ETag": file.etag, "Cache-Control": caching, "Jevboard-Revision": str(file.number)}
    # nginx makes an ETag weak when it compresses, and a client may hold several.
    held = {tag.strip().removeprefix("W/") for tag in ",".join(request.headers.getlist("if-none-match")).split(",")}
    if held & {"*", file.etag}:
        return Response(status_code=304, headers=headers)
    return Response(file.content, headers=headers, media_type="application/json")
