"""Requests to one project of a Jevboard."""

from __future__ import annotations

import time
from email.message import Message
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

VERSION = "1.1.0"
_MOST_BYTES = 16 * 2**20


class Response(NamedTuple):
    status: int
    headers: Message
    body: bytes

    def __str__(self) -> str:
        return f"the server answered {self.status}: {self.body[:200].decode(errors='replace')}"


class _Redirects(HTTPRedirectHandler):
    """The token goes only to the origin that it was given for. A POST is not followed: it would arrive as a GET."""

    def redirect_request(self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Request | None:
        moved = super().redirect_request(req, fp, code, msg, headers, newurl) if req.data is None else None
        if moved and urlsplit(moved.full_url)[:2] == urlsplit(req.full_url)[:2]:
            moved.add_unredirected_header("Authorization", req.get_header("Authorization", ""))
        return moved


class Server:
    def __init__(self, url: str, project: str, token: str, timeout: float) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise ValueError("The url is the Jevboard's address, such as https://jevboard.example.")
        if not token.strip().isprintable():
            raise ValueError("The token has a line break or a control character in it.")
        self._base = f"{url.rstrip('/')}/api/v1/projects/{quote(project, safe='')}/"
        self._token, self._timeout = token.strip(), timeout
        self._opener = build_opener(_Redirects)

    def request(self, path: str, headers: dict[str, str], body: bytes | None = None) -> Response:
        """Raises for anything but a whole response, within about the timeout."""
        request = Request(self._base + path, body, {"User-Agent": f"jevboard-client/{VERSION} (python)", **headers})
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        deadline = time.monotonic() + self._timeout
        try:
            response = self._opener.open(request, timeout=self._timeout)
        except HTTPError as refused:
            response = refused
        with response:
            content = bytearray()
            while chunk := response.read1(2**16):
                content += chunk
                if time.monotonic() > deadline or len(content) > _MOST_BYTES:
                    raise TimeoutError("the response is too slow or too large")
            if response.length:
                raise ConnectionError("the response was cut off")
            return Response(response.status, response.headers, bytes(content))
