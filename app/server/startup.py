"""What every command does before it touches the database."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from app.core.db import sqlite_files
from app.core.db.migrate import migrate
from app.core.jobs import queue
from app.core.settings import settings
from app.server.operations.logs import without_secrets
from jevboard.errors import InputError


def prepare_storage() -> None:
    with explaining_storage():
        migrate(queue.prepare)


@contextmanager
def explaining_storage() -> Iterator[None]:
    """Turn a failure of the database or its folder into one line that names the setting."""
    driver = settings().database.get_dialect().import_dbapi()
    try:
        yield
    except (DBAPIError, driver.Error, OSError) as error:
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
