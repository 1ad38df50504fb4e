"""Opening and replacing users' files."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from jevboard.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Say which file an InputError is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error.detail}", error.problems) from None


@contextmanager
def seekable(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file that can be read more than once, as the readers need. A pipe is copied first."""
    with open(path, "rb") as file:
        if file.seekable():
            yield file
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


@contextmanager
def reading(path: FilePath) -> Iterator[BinaryIO]:
    with seekable(path) as file, naming(path):
        yield file


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Write a file in one step, so that a reader sees the old file or all of the new. An error leaves the old file.

    The file keeps its permissions, a symbolic link is followed, and a device or a pipe is simply written to.
    """
    if Path(path).exists() and not Path(path).is_file():
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        if draft.exists():
            draft.unlink()
