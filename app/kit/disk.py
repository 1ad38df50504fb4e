"""A full disk. On SQLite even deleting takes room, so new work is refused early and a reserve file is given up last."""

import errno
import logging
import os
import shutil
import sqlite3
from contextlib import suppress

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


def tend_reserve() -> None:
    """Keep the reserve while there is plenty of room, and give it up when there is too little to delete in."""
    if (file := settings().sqlite_file) is None:
        return
    reserve, free = file.with_name(f"{file.name}.reserve"), shutil.disk_usage(file.parent).free
    if free < RESERVE_BYTES // 2 and reserve.exists():
        reserve.unlink(missing_ok=True)
        log.error("The disk that holds %s is full. Its reserve is given up, so that deleting still works.", file)
    elif free > 4 * RESERVE_BYTES and not reserve.exists():
        with (
            suppress(FileExistsError),
            open(reserve, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out,
        ):
            out.writelines([os.urandom(2**20)] * (RESERVE_BYTES // 2**20))  # zeros might take no room
