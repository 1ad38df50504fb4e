"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from app.core.assets import STATIC
from app.core.kit import mirror
from app.publishing.serving.service import recording_fetches
from app.server import features
from app.server.web import refusals, static
from app.server.web.middleware import SiteMiddleware
from jevboard.version import __version__


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with mirror.following(app), recording_fetches(app):
        yield


def create_app() -> FastAPI:
    app = FastAPI(
        title="Jevboard",
        version=__version__,
        lifespan=lifespan,
        # FastAPI's own reference is open to anyone and loads its scripts from another origin.
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.routes.extend(features.routes())
    app.mount("/static", static.LastingFiles(directory=STATIC))
    app.add_middleware(SiteMiddleware)
    refusals.install(app)
    return app
