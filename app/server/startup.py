"""What every command does before it touches the database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy.exc import DBAPIError

from app.core.db import sqlite_files
from app.core.db.migrate import migrate
from app.core.settings import settings
from app.server.operations.logs import without_secrets
from jevboard.errors import InputError


def prepare_storage() -> None:
    with explaining_storage():
        migrate(_migrate_queue)


def _migrate_queue() -> None:
    # DBOS takes a second to import, and a command on a current SQLite file has no need of it.
    from app.core.jobs import queue

    queue.prepare()


@contextmanager
def explaining_storage() -> Iterator[None]:
    """Turn a failure of the database or its folder into one line that names the setting."""
    try:
        yield
    except (DBAPIError, psycopg.Error, sqlite3.Error, OSError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        said = without_secrets(str(cause).strip().partition("\n")[0]).rstrip(".")
        setting = "JEVBOARD_DATABASE_URL" if settings().database_url else "JEVBOARD_DATA_DIR"
        raise InputError(f"Cannot use the database ({settings().database_name}): {said}. Check {setting}.") from None


@contextmanager
def existing_storage() -> Iterator[None]:
    """Require a database that exists, for a command that only looks and must not leave an empty one behind."""
    if file := settings().sqlite_file:
        sqlite_files.require(file)
    with explaining_storage():
        yield
