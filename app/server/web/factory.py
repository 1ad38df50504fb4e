"""The web application."""

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from app.core.assets import STATIC
from app.core.kit import mirror
from app.core.kit.inputs import MAX_BODY_BYTES
from app.core.kit.responses import AsciiJson
from app.server import features
from app.server.web import refusals, static
from app.server.web.middleware import SiteMiddleware
from jevboard.version import __version__


def create_app() -> FastAPI:
    app = FastAPI(
        title="Jevboard",
        version=__version__,
        default_response_class=AsciiJson,
        # FastAPI's own reference is open to anyone and loads its scripts from another origin.
        openapi_url=None,
        lifespan=mirror.following,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in [*features.routers(), static.router]:
        # On the app itself, the limit's refusal would never pass through our middleware.
        app.include_router(router, max_body_size=MAX_BODY_BYTES)
    app.mount("/static", static.LastingFiles(directory=STATIC))
    app.add_middleware(SiteMiddleware)
    refusals.install(app)
    # FastAPI would prepare its routes during the first request, and hold up every other.
    list(iter_route_contexts(app.routes))
    return app
