"""Static files. Their URLs change with their content, so browsers may keep them for good."""

import gzip
from functools import cache
from importlib.resources import files

from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from app.kit.access import Anyone, page_router
from app.kit.render import PLOTLY_PATH

_FOR_GOOD = "public, max-age=31536000, immutable"

router = page_router()


class LastingFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = _FOR_GOOD
        return response


@router.get(PLOTLY_PATH)
def plotly_script(request: Request, _: Anyone) -> Response:
    headers = {"Cache-Control": _FOR_GOOD, "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(), headers=headers | {"Content-Encoding": "gzip"}, media_type="text/javascript")
    return Response(_plotly(), headers=headers, media_type="text/javascript")


def _plotly() -> bytes:
    return files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()


@cache
def _compressed() -> bytes:
    return gzip.compress(_plotly(), 6)
