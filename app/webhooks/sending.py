"""One signed POST, bounded in time and in what it reads.

It uses httpx's transport without its client, which would log the URL and take a proxy from the environment.
"""

import re
import socket
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from threading import Timer
from typing import Any
from urllib.parse import unquote

import httpx
import standardwebhooks

from app.db.tables.base import now
from app.webhooks.addresses import Address, parse_url, permitted_addresses
from jevboard.errors import InputError
from jevboard.jev.faults import retry_after
from jevboard.version import __version__

TOTAL_SECONDS = 15.0
_CONNECT_SECONDS = 5.0
_LONGEST_HOLD = 24 * 3600
_READ_BYTES = 8192
_KEPT_CHARACTERS = 300


@dataclass(frozen=True)
class Outcome:
    """`error` is None for a 2xx. It is in our own words, since a library's may quote the URL."""

    error: str | None
    status_code: int | None = None
    reply: str = ""
    retry_after: float = 0.0


def send(address: str, secret: str, message_id: str, body: bytes) -> Outcome:
    deadline = time.monotonic() + TOTAL_SECONDS
    try:
        url = parse_url(address)
        targets = permitted_addresses(url)
    except InputError as refusal:
        return Outcome(f"Not sent: {refusal.detail}")
    headers = _headers(url, secret, message_id, body)
    error = f"The name {url.host} could not be resolved."
    for target in targets:
        try:
            response, reply = _post(url, target, headers, body, deadline)
        except httpx.TransportError as fault:
            error = _describe(fault, late=time.monotonic() >= deadline)
            if isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout) and time.monotonic() < deadline:
                continue
            break
        said = _without_credentials(reply.decode(errors="replace"), url, secret)
        return Outcome(_judge(response), response.status_code, said, retry_after(response.headers, _LONGEST_HOLD) or 0)
    return Outcome(error)


def _headers(url: httpx.URL, secret: str, message_id: str, body: bytes) -> dict[str, str]:
    moment = now()
    headers = {
        "Host": url.netloc.decode(),
        "User-Agent": f"Jevboard/{__version__}",
        "Content-Type": "application/json",
        "Accept-Encoding": "identity",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(message_id, moment, body),
    }
    return headers | ({"Authorization": f"Basic {_basic(url)}"} if url.userinfo else {})


def _basic(url: httpx.URL) -> str:
    return b64encode(f"{url.username}:{url.password}".encode()).decode()


def _post(
    url: httpx.URL, target: Address, headers: dict[str, str], body: bytes, deadline: float
) -> tuple[httpx.Response, bytes]:
    left = max(deadline - time.monotonic(), 0.001)
    with _hanging_up_at(deadline) as trace, httpx.HTTPTransport(verify=_trust()) as transport:
        extensions = {
            "timeout": httpx.Timeout(left, connect=min(left, _CONNECT_SECONDS)).as_dict(),
            "sni_hostname": url.raw_host.decode(),  # the certificate must be the name's, not the address's
            "trace": trace,
        }
        pinned = url.copy_with(host=str(target))
        request = httpx.Request("POST", pinned, headers=headers, content=body, extensions=extensions)
        reply = b""
        # Once there is a status, it stands, whatever becomes of the rest of the reply.
        with closing(transport.handle_request(request)) as response, suppress(httpx.TransportError):
            for chunk in response.iter_raw():
                reply += chunk
                if len(reply) >= _READ_BYTES:
                    break
        return response, reply[:_READ_BYTES]


@contextmanager
def _hanging_up_at(deadline: float) -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """httpx times each read apart, so a receiver that drips its reply could hold a worker for ever."""
    with ExitStack() as stack:

        def trace(step: str, details: dict[str, Any]) -> None:
            if step == "connection.connect_tcp.complete":
                # A duplicate, because TLS takes over the original.
                line = stack.enter_context(details["return_value"].get_extra_info("socket").dup())
                timer = Timer(deadline - time.monotonic(), _hang_up, [line])
                timer.start()
                stack.callback(timer.cancel)

        yield trace


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _judge(response: httpx.Response) -> str | None:
    if response.is_success:
        return None
    said = f"The receiver answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
    return f"{said}. Redirects are not followed: use the final URL." if response.is_redirect else f"{said}."


def _describe(fault: httpx.TransportError, *, late: bool) -> str:
    if isinstance(fault, httpx.ConnectTimeout):
        return "The receiver did not accept a connection in time."
    if late or isinstance(fault, httpx.TimeoutException):
        return f"The receiver did not answer within {TOTAL_SECONDS:g} seconds."
    if not isinstance(fault, httpx.ConnectError):
        return "The receiver hung up, or did not answer in HTTP."
    if "CERTIFICATE_VERIFY_FAILED" in str(fault):
        return "The receiver's certificate is expired, is for another name, or is from an unknown authority."
    return "The receiver does not speak TLS on that port." if "[SSL" in str(fault) else "The connection failed."


def _without_credentials(reply: str, url: httpx.URL, secret: str) -> str:
    """Error pages often repeat the path that was asked for, whole or in pieces."""
    path = url.raw_path.decode()
    pieces = [path, *re.findall(r"[^/?&=]{6,}", path)]
    hidden = {secret.removeprefix("whsec_"), *pieces, *map(unquote, pieces), *re.findall(r"[\w-]{6,}", unquote(path))}
    if url.userinfo:
        hidden |= {url.password or url.username, url.userinfo.decode(), _basic(url)}
    for text in sorted(hidden - {"", "/"}, key=len, reverse=True):
        reply = reply.replace(text, "…")
    return " ".join(reply.split())[:_KEPT_CHARACTERS]
