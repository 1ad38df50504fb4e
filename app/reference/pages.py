from fastapi import Request, Response

from app.kit.access import Viewer, page_router
from app.kit.render import render
from app.kit.responses import AsciiJson
from app.reference.schema import api_schema
from app.settings import settings

router = page_router()


@router.get("/openapi.json")
def openapi_schema(_: Viewer) -> Response:
    prefix = settings().path_prefix
    return AsciiJson(api_schema() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/api-reference")
def reference_page(request: Request, _: Viewer) -> Response:
    return render(request, "reference/reference.html")
