"""A full disk. On SQLite even deleting takes room, so new work is refused early and a reserve file is given up last."""

import errno
import logging
import math
import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import event
from sqlalchemy.orm import Session

from app.core.db.engine import engine
from app.core.kit.errors import Refusal
from app.core.settings import settings

log = logging.getLogger(__name__)

_MIB = 2**20
RESERVE_BYTES = 32 * _MIB
LEAST_ROOM = 64 * _MIB
_FOR_DELETING = 24 * _MIB
_POSTGRES_DISK_FULL = "53100"


class DiskFull(Refusal):
    status = 507

    def __init__(self) -> None:
        super().__init__("The server's disk is full. Delete datasets or runs that you no longer need, or enlarge it.")


def is_full(error: BaseException | None) -> bool:
    """Say whether this error, or one behind it, is a write that found no room."""
    if error is None:
        return False
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL
        or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or is_full(error.__cause__)
    )


def free_bytes() -> float:
    """Measure the room beside SQLite's file. Postgres's disk cannot be seen, so it counts as endless."""
    return shutil.disk_usage(file.parent).free if (file := settings().sqlite_file) else math.inf


def has_room() -> bool:
    """Say whether there is room for more rows. Pages that a deletion has freed inside SQLite's file count."""
    if (free := free_bytes()) >= LEAST_ROOM:
        return True
    with engine().connect() as connection:
        unused = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return free + int(connection.exec_driver_sql(unused).scalar_one()) >= LEAST_ROOM


def require_room() -> None:
    if not has_room():
        raise DiskFull


def keep_reserve() -> None:
    """Fill the reserve file, while there is plenty of room."""
    if settings().sqlite_file and free_bytes() > 2 * LEAST_ROOM and _reserved() < RESERVE_BYTES:
        with open(_reserve(), "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            out.writelines([os.urandom(_MIB)] * (RESERVE_BYTES // _MIB))  # zeros might take no room


def make_room_to_delete() -> None:
    if free_bytes() < RESERVE_BYTES:
        _shrink_reserve(0)


@event.listens_for(Session, "after_begin")
def _make_room_to_write(*_: object) -> None:
    """Free enough to sign in or to record a failure. Whatever filled the disk may take it, so most is held back."""
    with suppress(OSError):
        if free_bytes() < _MIB:
            _shrink_reserve(max(_reserved() - _MIB, _FOR_DELETING))


def _shrink_reserve(size: int) -> None:
    if _reserved() > size:
        os.truncate(_reserve(), size)
        log.error("The disk is full. %s is cut to %d MiB to make room.", _reserve(), size // _MIB)


def _reserved() -> int:
    return _reserve().stat().st_size if _reserve().exists() else 0


def _reserve() -> Path:
    return Path(f"{settings().sqlite_file}.reserve")
