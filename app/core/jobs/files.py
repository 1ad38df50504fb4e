"""The files that jobs read and write. They hold users' text, so each goes as soon as its job has no use for it."""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from app.core.kit import disk
from app.core.settings import settings

_FOLDER = "jobs"
# A file is written just before its job's record is.
_YOUNG_SECONDS = 60


def keep(content: BinaryIO | None = None) -> Path:
    """Make a file for a job: an empty one, or a copy of an upload. The upload is closed, which frees its room."""
    if content:
        disk.require_room()
    file = path_of(_FOLDER) / uuid4().hex
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with open(file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as copy:
            if content:
                with content:
                    shutil.copyfileobj(content, copy, 2**20)
    except BaseException:
        file.unlink(missing_ok=True)
        raise
    return file


def name_of(file: Path) -> str:
    return file.relative_to(settings().data_dir).as_posix()


def path_of(name: str) -> Path:
    return settings().data_dir / name


def remove(name: str | None) -> None:
    """Remove a job's file if `keep` made it. Any other file is removed by the feature that made it."""
    if name and Path(name).parent.name == _FOLDER:
        path_of(name).unlink(missing_ok=True)


def remove_all_but(wanted: Collection[str | None]) -> None:
    for file in path_of(_FOLDER).glob("*"):
        with suppress(FileNotFoundError):
            if name_of(file) not in wanted and file.stat().st_mtime < time.time() - _YOUNG_SECONDS:
                file.unlink()
