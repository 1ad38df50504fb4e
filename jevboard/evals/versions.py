"""Telling model versions apart by their numbers, since each gateway spells a version's name in its own way."""

import re
from collections.abc import Iterable
from functools import lru_cache

_DOTTED = re.compile(r"[0-9]+(?:\.[0-9]+)+")
_DIGITS = re.compile(r"[0-9]+")


@lru_cache(maxsize=256)
def version_number(name: str) -> str | None:
    """Return the version number in a model's name, without its trailing zeros, or None if the name has none.

    What comes before "jev", or in another model's name before the last slash, is the gateway's. So is whatever
    surrounds a dotted number, such as a date.

    >>> [version_number(name) for name in ("jev-1.13.0", "typesafe/jev-1.13-20260917", "build-7", "eu-1/jev-latest")]
    ['1.13', '1.13', '7', None]
    """
    name = name.lower()
    own = name.rpartition("jev" if "jev" in name else "/")[2]
    dotted = _DOTTED.search(own)
    parts = [part.lstrip("0") or "0" for part in _DIGITS.findall(dotted.group() if dotted else own)]
    while len(parts) > 1 and parts[-1] == "0":
        parts.pop()
    return ".".join(parts) or None


def same_version(a: str, b: str) -> bool:
    """Say whether two names are known to be one version: they are equal, or their version numbers agree."""
    return (version_number(a) or a) == (version_number(b) or b)


def is_another_version(name: str | None, measured: Iterable[str]) -> bool:
    """Say whether `name` is known to be none of the `measured` versions. A name with no number shows no change."""
    number, known = version_number(name or ""), set(filter(None, map(version_number, measured)))
    return bool(number and known) and number not in known


def versions_differ(some: Iterable[str], others: Iterable[str]) -> bool:
    """Say whether either list of names has a version that the other is known to lack."""
    first, second = (set(filter(None, map(version_number, names))) for names in (some, others))
    return bool(first and second) and first != second


def distinct_versions(names: Iterable[str]) -> list[str]:
    """Keep the first spelling of each version, in order."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(version_number(name) or name, name)
    return list(first.values())
