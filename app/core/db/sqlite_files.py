"""The SQLite database as a file: creating it, copying it while it is in use, and having it to oneself."""

import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from jevboard.errors import InputError

_OLDEST = (3, 35)  # the first with RETURNING
PARTIAL = ".jevboard-"  # what the name of an unfinished copy starts with


def require_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Jevboard needs {_OLDEST[0]}.{_OLDEST[1]} or later. "
            "Use a Python with a newer SQLite, or set JEVBOARD_DATABASE_URL to a Postgres database."
        )


def suit_this_sqlite(file: Path) -> None:
    """Make a file that was moved from SQLite 3.42 or later work with an older SQLite.

    On the newer ones, DBOS gives its columns a default that is NULL on the older.
    Editing the schema's text is how SQLite's manual changes a default, and it keeps the jobs that are waiting.
    """
    newer, older = "unixepoch('subsec')", "strftime('%s','now')"
    with connect(file) as database:
        has_newer = database.execute("SELECT 1 FROM sqlite_master WHERE instr(sql, ?)", [newer]).fetchall()
        if has_newer and sqlite3.sqlite_version_info < (3, 42):
            database.execute("BEGIN IMMEDIATE")
            (version,) = database.execute("PRAGMA schema_version").fetchone()
            database.execute("PRAGMA writable_schema=ON")
            database.execute("UPDATE sqlite_master SET sql = replace(sql, ?, ?)", [newer, older])
            database.execute(f"PRAGMA schema_version={version + 1}")
            database.commit()


def create(file: Path) -> None:
    """Create the file so that only its owner can read it. SQLite gives its side files the same mode."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)


def require(file: Path) -> None:
    if not file.is_file():
        raise InputError(f"There is no database at {file}. Set JEVBOARD_DATA_DIR as it is set for the server.")


def connect(file: Path) -> closing[sqlite3.Connection]:
    """Connect to the file, without ever creating it."""
    return closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True, timeout=60))


def copy(source: Path, target: Path) -> None:
    """Copy one moment of `source` to a file that appears whole or not at all. Writers carry on meanwhile."""
    # A copy that is killed cannot clear up, so the next one to the same target does.
    prefix = f"{PARTIAL}{zlib.crc32(os.fsencode(target.name)):08x}-"
    remove_partial(target.parent, prefix)
    create(partial := target.with_name(prefix + uuid4().hex))
    try:
        with connect(source) as original, connect(partial) as duplicate:
            original.backup(duplicate)
            duplicate.execute("PRAGMA journal_mode=DELETE")
        os.replace(partial, target)
    finally:
        remove_partial(target.parent, partial.name)


def remove_partial(folder: Path, prefix: str = PARTIAL) -> None:
    """Remove what unfinished copies and restores have left in a folder."""
    for left in folder.glob(prefix + "*"):
        if left.is_dir():
            shutil.rmtree(left, ignore_errors=True)
        else:
            left.unlink(missing_ok=True)


def kept_copy(file: Path, label: str) -> Path:
    """Return where a safety copy of the database goes."""
    folder = file.parent / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{file.stem}-{label}.sqlite3"


def lock(file: Path, purpose: str) -> FileLock:
    """Make a lock beside the file. The system releases it if the process dies."""
    return FileLock(f"{file}.{purpose}.lock", thread_local=False)


@contextmanager
def claimed(file: Path, *purposes: str, otherwise: str) -> Iterator[None]:
    """Be the file's only `server`, or `worker`, or both. A worker outlives its killed server by a moment."""
    with ExitStack() as held:
        try:
            for purpose in purposes:
                held.enter_context(lock(file, purpose).acquire(timeout=3 if purpose == "worker" else 0))
        except Timeout:
            raise InputError(otherwise) from None
        yield
