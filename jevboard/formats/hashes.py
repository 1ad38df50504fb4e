"""Content hashes of states and questions."""

import hashlib
import json
from typing import Any

_ORDERED = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_SORTED = json.JSONEncoder(separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def to_json(value: Any) -> str:
    """Return ASCII-escaped JSON with key order kept, which is the form in which values are stored and sent."""
    return _ORDERED.encode(value)


def pairing_hash(value: Any) -> str:
    """Return jev-eval's hash, on which runs and caches pair: 16 hex digits, whatever the order of keys."""
    return hashlib.sha256(_SORTED.encode(value).encode("utf-8", "surrogatepass")).hexdigest()[:16]


def exact_hash(*parts: str) -> bytes:
    """Return 16 bytes that identify these texts exactly. Key order counts, since it changes Jev's answer."""
    return hashlib.sha256("\n".join(parts).encode("utf-8", "surrogatepass")).digest()[:16]
