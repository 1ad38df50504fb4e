"""Getting a thresholds.json from a server, and judging whether readers could use it."""

import hashlib
import json
import time

import httpx

from jevboard.errors import InputError
from jevboard.evals.contract import gates_in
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
    """Fetch the server's file and its revision. If the server answers 304, the file is `current`.

    No redirect is followed: the token stays at `url`.
    """
    if not (token.isascii() and token.isprintable()):
        raise InputError("JEVBOARD_TOKEN has characters that no token has. Copy it again.")
    headers = {"Accept": "application/json", "User-Agent": f"jevboard/{__version__}"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    if current:
        headers["If-None-Match"] = f'"{hashlib.sha256(current).hexdigest()}"'
    deadline = time.monotonic() + timeout
    address = _address(url)
    transport = Transport(address)
    try:
        with (
            httpx.Client(transport=transport, timeout=timeout) as http,
            http.stream("GET", address, headers=headers) as response,
        ):
            body = _read(response, deadline)
    except httpx.TimeoutException:
        raise InputError(f"The server did not answer within {timeout:g} seconds.") from None
    except httpx.RequestError as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"The request failed{transport.route}: {reason}.") from None
    revision = response.headers.get("jevboard-revision")
    if response.status_code == 304 and current:
        return current, revision
    if response.status_code != 200:
        refusal = _refusal(response, body)
        raise InputError(refusal.replace(token, "[token]") if len(token) >= 8 else refusal)
    return body, revision


def validated(content: bytes, revision: str | None = None) -> tuple[bytes, str]:
    """Return the bytes for readers, and a few words on them. An imported file's own `revision` is another project's."""
    document = read_thresholds(content)
    gates = gates_in(document)
    if not gates:
        raise InputError("The thresholds file has no gates.")
    revision = revision or document.get("provenance", {}).get("revision")
    about = f"{counted(len(gates), 'gate')} for {document['model']}"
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


def _refusal(response: httpx.Response, body: bytes) -> str:
    status = response.status_code
    if response.has_redirect_location:
        return (
            f"The server redirects to {response.headers['location'][:300]} (HTTP {status}), and the token is not sent "
            "on. If that is the file's address, pull it instead."
        )
    try:
        detail = json.loads(body)["detail"]
    except (ValueError, RecursionError, KeyError, TypeError):
        detail = None
    said = f": {' '.join(detail.split())[:300].rstrip('.')}" if isinstance(detail, str) else ""
    return f"The server answered HTTP {status}{said}. {_ADVICE.get(status, '')}".rstrip()
