"""Backing up and restoring the SQLite file, which holds everything that the server keeps."""

import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from app.core.db import migrate, sqlite_files
from app.core.db.tables.base import now
from app.core.settings import settings
from jevboard.errors import InputError

_HEADER = b"SQLite format 3\x00"
_SIDE_FILES = ("-wal", "-shm", "-journal")


def back_up(target: Path) -> None:
    """Copy the database, without migrating it or stopping the server.

    An earlier backup at `target` is replaced, and any other file is not.
    """
    file = _sqlite_file("Back it up with: pg_dump --format=custom --file=FILE DATABASE_URL")
    sqlite_files.require(file)
    if target.is_dir() or not target.absolute().parent.is_dir():
        raise InputError(f"Cannot write {target}. Name a file in a folder that exists.")
    if target.exists() and target.samefile(file):
        raise InputError(f"{target} is the database itself. Name another file.")
    try:
        if target.exists() and (not target.is_file() or _start_of(target) not in (b"", _HEADER)):
            raise InputError(f"{target} exists and is not a backup. Name another file.")
        sqlite_files.copy(file, target)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Cannot copy {file} to {target}: {_reason(error)}.") from None


def restore(source: Path) -> Path | None:
    """Put a backup in the database's place. Returns where the database that was there has been moved."""
    file = _sqlite_file("Restore into an empty database with: pg_restore --no-owner --dbname=DATABASE_URL FILE")
    if not source.is_file():
        raise InputError(f"There is no file {source}.")
    if file.exists() and source.samefile(file):
        raise InputError(f"{source} is the database itself. Name a file that `jevboard backup` wrote.")
    with (
        migrate.one_at_a_time(),
        sqlite_files.claimed(file, "server", "worker", otherwise=f"Jevboard is using {file}. Stop it, then restore."),
    ):
        sqlite_files.remove_partial(file.parent)
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=sqlite_files.PARTIAL) as folder:
            staged = _staged(source, Path(folder))
            kept = _set_aside(file)
            os.replace(staged, file)
    return kept


def _staged(source: Path, folder: Path) -> Path:
    """Make a checked copy of a backup. SQLite never opens the backup itself, which may be on a read-only disk."""
    raw, staged = folder / "raw", folder / "staged"
    try:
        shutil.copyfile(source, raw)
        # A database that a restore set aside may have its last changes here.
        if Path(f"{source}-wal").exists():
            shutil.copyfile(f"{source}-wal", f"{raw}-wal")
        with sqlite_files.connect(raw) as backup:
            revision = backup.execute("SELECT version_num FROM alembic_version").fetchone()
            backup.execute("SELECT count(*) FROM projects, audit_entries WHERE 0")
            if revision is None or backup.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
        migrate.is_behind(revision[0], "The backup")
        sqlite_files.copy(raw, staged)
    except OSError as error:
        raise InputError(f"Cannot copy {source}: {_reason(error)}. Nothing was changed.") from None
    except sqlite3.Error as error:
        raise InputError(f"{source} is not a whole Jevboard backup ({error}). Nothing was changed.") from None
    return staged


def _set_aside(file: Path) -> Path | None:
    """Move the old database aside. It is not copied, since it may be too damaged to read."""
    kept = None
    if file.stat().st_size:
        kept = sqlite_files.kept_copy(file, f"before-restore-{now():%Y%m%dT%H%M%S.%f}")
        os.replace(file, kept)
    # Left in place, the old write-ahead log would be replayed into the restored file.
    for ending in _SIDE_FILES:
        if (side := Path(f"{file}{ending}")).exists():
            if kept:
                os.replace(side, f"{kept}{ending}")
            else:
                side.unlink()
    return kept


def _sqlite_file(advice: str) -> Path:
    if file := settings().sqlite_file:
        return file
    raise InputError(f"This command is for SQLite, and the database is Postgres. {advice}")


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(len(_HEADER))


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
