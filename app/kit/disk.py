"""A full disk. On SQLite even deleting takes room, so new work is refused early and a reserve file is given up last."""

import errno
import logging
import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import event
from sqlalchemy.orm import Session

from app.db.engine import engine
from app.kit.errors import Refusal
from app.settings import settings

log = logging.getLogger(__name__)

RESERVE_BYTES = 32 * 2**20
_POSTGRES_DISK_FULL = "53100"


class DiskFull(Refusal):
    status = 507

    def __init__(self) -> None:
        super().__init__("The server's disk is full. Delete datasets or runs that you no longer need, or enlarge it.")


def is_full(error: BaseException | None) -> bool:
    """Whether this error, or one behind it, is a write that found no room."""
    if error is None:
        return False
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL
        or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or is_full(error.__cause__)
    )


def has_room() -> bool:
    """For more rows. Pages that a deletion has freed inside SQLite's file count. Postgres's disk cannot be seen."""
    file = settings().sqlite_file
    if file is None or (free := shutil.disk_usage(file.parent).free) >= 2 * RESERVE_BYTES:
        return True
    with engine().connect() as connection:
        unused = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return free + int(connection.exec_driver_sql(unused).scalar_one()) >= 2 * RESERVE_BYTES


def require_room() -> None:
    if not has_room():
        raise DiskFull


def keep_reserve() -> None:
    """While there is plenty of room. One that was cut short is made again."""
    if (reserve := _reserve()) is None or shutil.disk_usage(reserve.parent).free <= 4 * RESERVE_BYTES:
        return
    if not reserve.exists() or reserve.stat().st_size < RESERVE_BYTES:
        with open(reserve, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            out.writelines([os.urandom(2**20)] * (RESERVE_BYTES // 2**20))  # zeros might take no room


@event.listens_for(Session, "after_begin")
def _give_up_reserve(*_: object) -> None:
    """Before each transaction, since another program can fill the disk at any moment."""
    with suppress(OSError):
        if (reserve := _reserve()) and shutil.disk_usage(reserve.parent).free < RESERVE_BYTES // 2:
            reserve.unlink()
            log.error("The disk is full. %s is given up, so that deleting still works.", reserve)


def _reserve() -> Path | None:
    return file.with_name(f"{file.name}.reserve") if (file := settings().sqlite_file) else None
