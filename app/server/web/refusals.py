"""How errors are answered: JSON for programs, a page for people."""

import logging
from dataclasses import asdict
from typing import Any
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY

from app.core.kit import disk
from app.core.kit.complaints import invalid
from app.core.kit.errors import Conflict, Refusal, Unauthenticated, refusal, status_of
from app.core.kit.render import redirect, render
from app.core.kit.responses import AsciiJson
from app.core.kit.urls import API
from app.core.settings import settings
from app.monitoring.decisions import otlp
from jevboard.errors import InputError

log = logging.getLogger(__name__)

_FOR_PROGRAMS = (API + "/", "/openapi.json", "/metrics", "/healthz", "/readyz", "/static/")
_PLAINER = {404: "There is nothing at this address."}
_DATABASE_AWAY = (OperationalError, PoolTimeout, TimeoutError)


def install(app: FastAPI) -> None:
    for kind in (InputError, RequestValidationError, HTTPException, *_DATABASE_AWAY, Exception):
        app.add_exception_handler(kind, answer)


async def answer(request: Request, raised: Exception) -> Response:
    over_limit = isinstance(raised, HTTPException) and raised.status_code == 413
    error = too_large(request.scope[MAX_BODY_SIZE_SCOPE_KEY]) if over_limit else _as_refusal(raised)
    if request.scope["path"].startswith(_FOR_PROGRAMS) and not _from_a_link(request):
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
        headers = getattr(raised, "headers", headers)
        if request.scope["path"].endswith(otlp.PATH):
            detail = " ".join([error.detail, *(problem.message for problem in error.problems)])
            return otlp.failure(request, detail, status_of(error), headers)
        return AsciiJson(_body(error), status_of(error), headers)
    if isinstance(error, Unauthenticated):
        return _to_sign_in(request)
    # The request's session is closed by now, so nothing loaded through it can be shown.
    request.state.session = request.state.project = None
    return await run_in_threadpool(render, request, "error.html", error, status=status_of(error))


def too_large(limit: int) -> Refusal:
    return refusal(413, f"The request is larger than the {limit / 2**20:,.0f} MB that this route takes.")


def _from_a_link(request: Request) -> bool:
    """Say whether a browser followed a page's link to the API. Only a browser that opens an address asks for XHTML."""
    return "application/xhtml+xml" in request.headers.get("accept", "") and "authorization" not in request.headers


def _as_refusal(raised: Exception) -> InputError:
    if isinstance(raised, InputError):
        return raised
    if disk.is_full(raised):
        return disk.DiskFull()
    if isinstance(raised, RequestValidationError):
        return invalid(raised.errors())
    if isinstance(raised, HTTPException):
        status, detail = raised.status_code, _PLAINER.get(raised.status_code, str(raised.detail))
    elif isinstance(raised, _DATABASE_AWAY):
        log.error("The database failed: %s", str(getattr(raised, "orig", "no answer")).partition("\n")[0])
        status, detail = 503, "The database cannot be reached or is busy. Try again in a moment."
    else:
        status, detail = 500, "Something went wrong on the server. Its log has the details."
    return refusal(status, detail)


def _body(error: InputError) -> dict[str, Any]:
    body: dict[str, Any] = {"detail": error.detail}
    if error.problems:
        body["problems"] = [asdict(problem) for problem in error.problems]
    if isinstance(error, Conflict) and error.reasons:
        body |= {"detail": " ".join([error.detail, *error.reasons]), "reasons": error.reasons}
    if isinstance(error, Conflict) and error.forceable:
        body["detail"] += " Send force to go ahead."
    return body


def _to_sign_in(request: Request) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    wanted = request.scope["path"] + (f"?{query}" if query else "")
    if "hx-request" in request.headers:
        return Response(headers={"HX-Refresh": "true"})
    page = urlsplit(request.headers.get("referer", ""))
    if wanted.startswith(API) and page.path:
        # A download would leave the browser on the sign-in form, so go back to the page that offered it.
        wanted = page._replace(scheme="", netloc="").geturl().removeprefix(settings().path_prefix)
        return redirect("/sign-in", "Your login has ended. Sign in, then download it again.", next=wanted)
    return redirect("/sign-in", next=wanted if request.method == "GET" and wanted != "/" else None)
