"""Where a webhook may be sent. No message here repeats more of a URL than its host, since the rest is a credential."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

from app.core.kit.complaints import invalid_field
from app.core.settings import settings
from jevboard.errors import InputError

Address = IPv4Address | IPv6Address

_LOOK_UP_SECONDS = 5
_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode()
        sound = url.host and re.fullmatch(r"[a-z0-9_.:-]{1,253}", host, re.IGNORECASE) and text.isprintable()
        if sound and url.scheme in ("http", "https") and (url.port is None or 0 < url.port < 2**16):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise invalid_field("url", "give a whole http or https address, such as https://example.com/hooks/jevboard")


def permitted_addresses(url: httpx.URL) -> list[Address]:
    """List the addresses of the URL's host that may be reached.

    There are none if it does not resolve, and it is refused if all are private.
    Connect to these and never to the name, which may resolve differently the next time.
    """
    found = _resolve(url.raw_host.decode())
    permitted = [address for address in found if is_permitted(address)]
    if found and not permitted:
        first = found[0]
        where = f"{first} is" if url.host == str(first) else f"{url.host} is at {first},"
        raise InputError(
            f"{where} a private address. To let webhooks reach it, start the server with its network "
            f"in JEVBOARD_WEBHOOK_ALLOW, such as {first}/{first.max_prefixlen}."
        )
    return permitted


def is_permitted(address: Address) -> bool:
    if any(address in network for network in settings().webhook_networks):
        return True
    if isinstance(address, IPv6Address):
        # These lead to the IPv4 address inside them.
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        return is_permitted(inner) if inner else address in _UNICAST and address.is_global
    return address.is_global and not address.is_multicast


def look_up(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def _resolve(host: str) -> list[Address]:
    # The system's resolver takes no timeout.
    pool = ThreadPoolExecutor(1)
    try:
        return [ip_address(text) for text in dict.fromkeys(pool.submit(look_up, host).result(_LOOK_UP_SECONDS))]
    except (OSError, UnicodeError):
        return []
    finally:
        pool.shutdown(wait=False)
