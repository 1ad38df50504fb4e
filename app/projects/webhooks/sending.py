"""One signed POST, bounded in time and in what it reads.

It uses httpx's transport without its client, which would log the URL and take a proxy from the environment.
A proxy of our own is given the address that was judged, and never the name, which it might resolve to another.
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

from app.core.db.tables.base import now
from app.core.settings import settings
from app.projects.webhooks.addresses import Address, parse_url, permitted_addresses
from jevboard.errors import InputError
from jevboard.jev.faults import retry_after
from jevboard.version import __version__

TOTAL_SECONDS = 15.0
_CONNECT_SECONDS = 5.0
_LONGEST_HOLD = 24 * 3600
_READ_BYTES = 8192
_KEPT_CHARACTERS = 300


@dataclass(frozen=True)
class SendResult:
    """What came of an attempt. `error` is None for a 2xx, and in our own words, as a library's may quote the URL."""

    error: str | None
    status_code: int | None = None
    reply: str = ""
    retry_after: float = 0.0


def send(address: str, secrets: list[str], message_id: str, body: bytes) -> SendResult:
    deadline = time.monotonic() + TOTAL_SECONDS
    try:
        url = parse_url(address)
        targets = permitted_addresses(url)
    except InputError as refusal:
        return SendResult(f"Not sent: {refusal.detail}")
    headers = _headers(url, secrets, message_id, body)
    error = f"The name {url.host} could not be resolved."
    if settings().webhook_proxy and targets:
        # httpcore writes an IPv6 address in CONNECT without its brackets.
        targets = [target for target in targets if target.version == 4]
        error = f"{url.host} has no IPv4 address, which is needed to go through the proxy."
    for target in targets:
        try:
            response, reply = _post(url, target, headers, body, deadline)
        except httpx.TransportError as fault:
            error = _describe(fault, late=time.monotonic() >= deadline)
            if (
                isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
                and time.monotonic() < deadline
            ):
                continue
            break
        said = _without_credentials(reply.decode(errors="replace"), url, secrets)
        return SendResult(
            _judge(response), response.status_code, said, retry_after(response.headers, _LONGEST_HOLD) or 0
        )
    return SendResult(error)


def _headers(url: httpx.URL, secrets: list[str], message_id: str, body: bytes) -> dict[str, str]:
    moment = now()
    headers = {
        "Host": url.netloc.decode(),
        "User-Agent": f"Jevboard/{__version__}",
        "Content-Type": "application/json",
        "Accept-Encoding": "identity",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": " ".join(
            standardwebhooks.Webhook(each).sign(message_id, moment, body) for each in secrets
        ),
    }
    return headers | ({"Authorization": f"Basic {_basic(url)}"} if url.userinfo else {})


def _basic(url: httpx.URL) -> str:
    return b64encode(f"{url.username}:{url.password}".encode()).decode()


def _post(
    url: httpx.URL, target: Address, headers: dict[str, str], body: bytes, deadline: float
) -> tuple[httpx.Response, bytes]:
    left = max(deadline - time.monotonic(), 0.001)
    name = url.raw_host.decode()  # the certificate must be the name's, not the address's
    with (
        _hanging_up_at(deadline) as watch,
        httpx.HTTPTransport(trusted_certificates(), proxy=settings().webhook_proxy) as transport,
    ):

        def trace(step: str, details: dict[str, Any]) -> None:
            if step == "connection.connect_tcp.complete":
                watch(details["return_value"].get_extra_info("socket"))
            elif step == "proxy.start_tls.started":
                details["server_hostname"] = name  # in a tunnel, httpcore ignores sni_hostname

        extensions = {
            "timeout": httpx.Timeout(left, connect=min(left, _CONNECT_SECONDS)).as_dict(),
            "sni_hostname": name,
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
def _hanging_up_at(deadline: float) -> Iterator[Callable[[socket.socket], None]]:
    """Hang up a socket at the deadline. httpx times each read apart, so a dripping reply could go on for ever."""
    with ExitStack() as stack:

        def watch(line: socket.socket) -> None:
            # A duplicate, because TLS takes over the original.
            timer = Timer(deadline - time.monotonic(), _hang_up, [stack.enter_context(line.dup())])
            timer.start()
            stack.callback(timer.cancel)

        yield watch


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


@cache
def trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _judge(response: httpx.Response) -> str | None:
    if response.is_success:
        return None
    said = f"The receiver answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
    return f"{said}. Redirects are not followed: use the final URL." if response.is_redirect else f"{said}."


def _describe(fault: httpx.TransportError, *, late: bool) -> str:
    proxied = settings().webhook_proxy is not None
    if isinstance(fault, httpx.ProxyError):
        return f"The proxy would not connect to the receiver: it answered {str(fault)[:3]}."
    if isinstance(fault, httpx.ConnectTimeout):
        return f"The {'proxy or the receiver' if proxied else 'receiver'} did not accept a connection in time."
    if late or isinstance(fault, httpx.TimeoutException):
        return f"The receiver did not answer within {TOTAL_SECONDS:g} seconds."
    if not isinstance(fault, httpx.ConnectError):
        return "The receiver hung up, or did not answer in HTTP."
    if "CERTIFICATE_VERIFY_FAILED" in str(fault):
        return "The receiver's certificate is expired, is for another name, or is from an unknown authority."
    if "[SSL" in str(fault):
        return "The receiver does not speak TLS on that port."
    return "The connection to the proxy in JEVBOARD_WEBHOOK_PROXY failed." if proxied else "The connection failed."


def _without_credentials(reply: str, url: httpx.URL, secrets: list[str]) -> str:
    """Hide the URL's path and the secrets in a reply. Error pages often repeat the path, whole or in pieces."""
    path = url.raw_path.decode()
    pieces = [path, *re.findall(r"[^/?&=]{6,}", path)]
    hidden = {*pieces, *map(unquote, pieces), *re.findall(r"[\w-]{6,}", unquote(path))}
    hidden |= {secret.removeprefix("whsec_") for secret in secrets}
    if url.userinfo:
        hidden |= {url.password or url.username, url.userinfo.decode(), _basic(url)}
    for text in sorted(hidden - {"", "/"}, key=len, reverse=True):
        reply = reply.replace(text, "…")
    return " ".join(reply.split())[:_KEPT_CHARACTERS]
