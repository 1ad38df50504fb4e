"""The last good file, on disk, byte for byte."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from ._rules import Rules


def load(path: Path) -> Rules:
    content, revision = path.read_bytes(), None
    with suppress(OSError, ValueError):
        digest, number = _note(path).read_text().split()
        revision = int(number) if digest == hashlib.sha256(content).hexdigest() else None
    return Rules(content, revision)


def save(path: Path, rules: Rules) -> None:
    """A file that was imported into the project does not hold its number there, so that goes in a note beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if rules.revision != rules.own_revision or _note(path).exists():
        _replace(_note(path), f"{hashlib.sha256(rules.content).hexdigest()} {rules.revision}\n".encode())
    _replace(path, rules.content)


def _note(path: Path) -> Path:
    return path.with_name(f"{path.name}.revision")


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
