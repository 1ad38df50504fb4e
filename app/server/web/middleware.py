"""What happens to every request: the path prefix, the cross-site check, the security headers, the log and metrics."""

import logging
from time import perf_counter
from urllib.parse import quote, urlsplit

from starlette.datastructures import Headers
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.kit import mirror
from app.core.kit.responses import AsciiJson
from app.core.settings import settings
from app.server.operations.metrics import count_request
from app.server.web import refusals

log = logging.getLogger("app.requests")

# Plotly styles its charts inline, and exports them through blob and data images.
_HEADERS = {
    b"content-security-policy": b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    b"base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}
_READS = ("GET", "HEAD", "OPTIONS")
_SLOW_SECONDS = 2.0


class _TooLarge(Exception):
    """Has the route's limit, in bytes."""


class SiteMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status = perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                # Starlette answers for its limit in plain text, whatever an exception handler has made of it.
                if message["status"] == 413 and Headers(raw=message["headers"])["content-type"].startswith(
                    "text/plain"
                ):
                    raise _TooLarge(scope[MAX_BODY_SIZE_SCOPE_KEY])
                status, own = message["status"], message.get("headers", [])
                if scope["method"] not in _READS and status < 400:
                    await mirror.catch_up(scope)
                named = {name for name, _ in own}
                message["headers"] = [*own, *(header for header in _HEADERS.items() if header[0] not in named)]
            await send(message)

        # The proxy may have stripped the prefix or not.
        prefix = settings().path_prefix
        if prefix and (scope["path"] + "/").startswith(prefix + "/"):
            scope["path"] = scope["path"].removeprefix(prefix) or "/"
        app = self.app
        if scope["method"] not in _READS and _is_cross_site(Headers(scope=scope)):
            app = AsciiJson({"detail": "A request from another site cannot change anything here."}, 403)
        try:
            await app(scope, receive, send_with_headers)
        except _TooLarge as error:
            response = await refusals.answer(Request(scope), refusals.too_large(error.args[0]))
            await response(scope, receive, send_with_headers)
        finally:
            _record(scope, status, perf_counter() - started)


def _is_cross_site(headers: Headers) -> bool:
    """Say whether another site sent this write.

    A browser sends one of these headers with every write. A program sends neither, and has no cookie to misuse.
    """
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    ours = {headers.get("host"), urlsplit(settings().public_url).netloc}
    return origin is not None and origin.partition("://")[2] not in ours


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Count and log a request. Most are quick, successful polls, so only `debug` logs those."""
    method = scope["method"]
    count_request(method, getattr(scope.get("route"), "path", "none"), status, seconds)
    routine = method in _READS and status < 400 and seconds < _SLOW_SECONDS
    level = logging.DEBUG if routine else logging.ERROR if status >= 500 else logging.INFO
    if log.isEnabledFor(level):
        actor = scope.get("state", {}).get("actor")
        # Never the query: it holds the keys of one-time links, and text that people search for.
        path = quote(scope["path"][:300], errors="replace")
        address = quote((scope.get("client") or ["-"])[0], safe=":")
        who = repr(actor.name) if actor else "-"
        log.log(level, "%s %s %d %.0f ms %s %s", method, path, status, seconds * 1000, address, who)
