"""Static files. Their URLs change with their content, so browsers may keep them for good."""

import gzip
from functools import cache
from importlib.resources import files
from mimetypes import guess_type

from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from app.core.kit.access import Anonymous, page_router
from app.core.kit.render import PACKAGED

_FOR_GOOD = "public, max-age=31536000, immutable"

router = page_router()


class LastingFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = _FOR_GOOD
        return response


def packaged_file(request: Request, _: Anonymous) -> Response:
    path, headers = request.scope["path"], {"Cache-Control": _FOR_GOOD, "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(path), 200, headers | {"Content-Encoding": "gzip"}, guess_type(path)[0])
    return Response(gzip.decompress(_compressed(path)), 200, headers, guess_type(path)[0])


for packaged in PACKAGED:
    router.add_api_route(packaged, packaged_file)


@cache
def _compressed(path: str) -> bytes:
    package, file = PACKAGED[path]
    return gzip.compress(files(package).joinpath(file).read_bytes(), 6)
