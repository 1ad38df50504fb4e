"""The API's OpenAPI schema, and the page that shows it."""

from fastapi import Request, Response

from app.core.kit.access import Viewer, page_router
from app.core.kit.render import render
from app.core.kit.responses import AsciiJson
from app.core.settings import settings
from app.server.web.api_schema import api_schema

router = page_router()


@router.get("/openapi.json")
def openapi_schema(_: Viewer) -> Response:
    prefix = settings().path_prefix
    return AsciiJson(api_schema() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/api-reference")
def reference_page(request: Request, _: Viewer) -> Response:
    return render(request, "server/reference.html")
