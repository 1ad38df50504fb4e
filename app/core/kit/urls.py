"""Every link is built here, so that the site works under a path prefix."""

import re
from typing import Any
from urllib.parse import urlencode

from app.core.settings import settings

API = "/api/v1"


def url(path: str, /, **query: Any) -> str:
    """Make a link within the site. Parameters that are None or empty are left out."""
    return settings().path_prefix + path + _query(query)


def absolute_url(path: str, /, **query: Any) -> str:
    """Make a link for use outside a page."""
    return settings().public_url + path + _query(query)


def within_site(wanted: str) -> str:
    """Return the path if it surely stays within the site, and else the home page.

    Browsers read //host and /\\host as another site, drop tabs and line ends, and let `..` leave a path prefix.
    """
    path = wanted.partition("?")[0].lower().replace("%2e", ".")
    plain = wanted.isprintable() and len(wanted) <= 4000 and re.fullmatch(r"/(?!/)[^\\]*", path)
    return wanted if plain and not re.search(r"/\.\.?(/|#|$)", path) else "/"


def _query(query: dict[str, Any]) -> str:
    given = {name: value for name, value in query.items() if value is not None and value != ""}
    return "?" + urlencode(given, doseq=True, errors="replace") if given else ""
