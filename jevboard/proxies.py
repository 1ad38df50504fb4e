"""Reaching an address through the environment's proxy, or past it.

httpx reads these variables too, but a NO_PROXY with an IPv6 address or network makes it raise.
"""

import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from threading import Timer
from typing import Any
from urllib.request import getproxies

import httpx
from socksio import SOCKSError

from jevboard.errors import InputError


class Transport(httpx.HTTPTransport):
    """For a client that calls one `url`. Raises InputError if the proxy that it would use is not an address."""

    def __init__(self, url: httpx.URL, **options: Any) -> None:
        self.variable, proxy = proxy_for(url, getproxies()) or ("", "")
        try:
            super().__init__(verify=_trust(), proxy=proxy or None, **options)
        except (ValueError, httpx.InvalidURL):
            raise InputError(
                f"{self.variable} must be an address that starts with http://, https:// or socks5://."
            ) from None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """Send a request, with a time limit and an httpx error for the SOCKS greeting, which httpx gives neither."""
        timers: list[Timer] = []

        def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("setup_socks5_connection.started"):
                hang_up = info["stream"].get_extra_info("socket").shutdown
                timers.append(Timer(request.extensions["timeout"]["connect"], hang_up, [socket.SHUT_RDWR]))
                timers[-1].start()
            elif timers:
                timers.pop().cancel()

        if self.variable:
            request.extensions["trace"] = trace
        try:
            return super().handle_request(request)
        except SOCKSError:
            raise httpx.ProxyError("the proxy does not answer as a SOCKS5 proxy does") from None

    @property
    def route(self) -> str:
        """Return the words that name the proxy, to put after "failed"."""
        return f" through the proxy in {self.variable}" if self.variable else ""


def proxy_for(url: httpx.URL, proxies: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the variable that applies and its address. `proxies` is as `urllib.request.getproxies` gives it."""
    scheme = next((scheme for scheme in (url.scheme, "all") if proxies.get(scheme, "").strip()), None)
    if scheme is None or any(_exempts(entry, url) for entry in proxies.get("no", "").replace(",", " ").split()):
        return None
    proxy = proxies[scheme].strip()
    return f"{scheme.upper()}_PROXY", proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: httpx.URL) -> bool:
    """Say whether a NO_PROXY entry covers the address. An entry is `*`, a network, or a host with an optional port."""
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(entry.strip("[]").replace("]/", "/"), strict=False)
    try:
        named = httpx.URL("//" + entry.rpartition("://")[2].lstrip("*."))
    except (httpx.InvalidURL, UnicodeError):
        return False
    port = url.port or (443 if url.scheme == "https" else 80)
    return entry == "*" or (named.port in (None, port) and f".{url.host}".endswith(f".{named.host}"))


@cache
def _trust() -> ssl.SSLContext:
    """Load the trusted certificates once, since reading them takes longer than most calls."""
    return httpx.create_ssl_context()
