"""Calling a Jevboard server, and judging whether readers could use the thresholds.json that it gives."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from jevboard.errors import InputError, Problem
from jevboard.evals.contract import gates_in, is_paused
from jevboard.formats.problems import counted
from jevboard.formats.thresholds import MAX_THRESHOLDS_BYTES, read_thresholds, served_bytes
from jevboard.proxies import Transport
from jevboard.version import __version__

_ADVICE = {
    401: "Set JEVBOARD_TOKEN to a valid token.",
    403: "Set JEVBOARD_TOKEN to a token that may read this project.",
    404: "Check the project and the channel, and that something has been published there.",
}


def fetch(url: str, token: str, current: bytes | None, timeout: float) -> tuple[bytes, str | None]:
    """Fetch the server's file and its revision. If the server answers 304, the file is `current`."""
    headers = {"If-None-Match": f'"{hashlib.sha256(current).hexdigest()}"'} if current else {}
    deadline = time.monotonic() + timeout
    with _client(url, token, timeout) as http, http.stream("GET", _address(url), headers=headers) as response:
        body = _read(response, deadline)
    revision = response.headers.get("jevboard-revision")
    if response.status_code == 304 and current:
        return current, revision
    if response.status_code != 200:
        raise InputError(
            _without(token, _refusal(response, body, _ADVICE, "If that is the file's address, pull it instead."))
        )
    return body, revision


def call_api(method: str, url: str, token: str, timeout: float, **request: Any) -> httpx.Response:
    """Call a route of the API, and raise its refusal with the lines that it names."""
    with _client(url, token, timeout) as http:
        response = http.request(method, _address(url), **request)
    kind = response.headers.get("content-type", "").partition(";")[0]
    if response.is_success:
        if kind not in ("application/json", "text/yaml"):
            raise InputError("The answer is not Jevboard's. Check JEVBOARD_URL, and any sign-in page in front of it.")
        return response
    if kind == "application/json" and response.status_code in (403, 409, 422) and "detail" in (said := response.json()):
        raise InputError(str(said["detail"]), [Problem(**problem) for problem in said.get("problems", ())])
    advice = {401: _ADVICE[401]}
    raise InputError(_without(token, _refusal(response, response.content, advice, "Correct JEVBOARD_URL.")))


@contextmanager
def _client(url: str, token: str, timeout: float) -> Iterator[httpx.Client]:
    """Make a client for one address, and word its failures. It follows no redirect, so the token stays there."""
    if not (token.isascii() and token.isprintable()):
        raise InputError("JEVBOARD_TOKEN has characters that no token has. Copy it again.")
    headers = {"Accept": "application/json", "User-Agent": f"jevboard/{__version__}"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    transport = Transport(_address(url))
    try:
        with httpx.Client(transport=transport, timeout=timeout, headers=headers) as http:
            yield http
    except httpx.TimeoutException:
        raise InputError(f"The server did not answer within {timeout:g} seconds.") from None
    except httpx.RequestError as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"The request failed{transport.route}: {reason}.") from None


def _without(token: str, message: str) -> str:
    return message.replace(token, "[token]") if len(token) >= 8 else message


def validated(content: bytes, revision: str | None = None) -> tuple[bytes, str]:
    """Return the bytes for readers, and a few words on them. An imported file's own `revision` is another project's."""
    document = read_thresholds(content)
    gates = gates_in(document)
    if not gates and not is_paused(document):
        raise InputError("The thresholds file has no gates.")
    revision = revision or document.get("provenance", {}).get("revision")
    about = f"{counted(len(gates), 'gate')} for {document['model']}" + ", since it is paused" * is_paused(document)
    return served_bytes(content), about if revision is None else f"revision {revision}, {about}"


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
        address.host.encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or not 0 < (address.port or 80) < 2**16:
        raise InputError("The URL must be a whole address that starts with http:// or https://.")
    if address.userinfo:
        raise InputError("Take the user and password out of the URL, and set JEVBOARD_TOKEN.")
    return address


def _read(response: httpx.Response, deadline: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the file took too long")
        if len(body) > MAX_THRESHOLDS_BYTES:
            break
    return bytes(body)


def _refusal(response: httpx.Response, body: bytes, advice: dict[int, str], if_moved: str) -> str:
    status = response.status_code
    if response.has_redirect_location:
        return (
            f"The server redirects to {response.headers['location'][:300]} (HTTP {status}), and the token is not sent "
            f"on. {if_moved}"
        )
    try:
        detail = json.loads(body)["detail"]
    except (ValueError, RecursionError, KeyError, TypeError):
        detail = None
    said = f": {' '.join(detail.split())[:300].rstrip('.')}" if isinstance(detail, str) else ""
    return f"The server answered HTTP {status}{said}. {advice.get(status, '')}".rstrip()
