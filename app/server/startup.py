"""What a command does before it touches the database, and what the two long-running ones share."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from sqlalchemy.exc import DBAPIError

from app.core.db import sqlite_files
from app.core.db.engine import engine
from app.core.db.migrate import migrate
from app.core.jobs import queue
from app.core.settings import settings
from app.server.operations.logs import without_secrets
from jevboard.errors import InputError
from jevboard.version import __version__

log = logging.getLogger("app")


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


@contextmanager
def long_running() -> Iterator[None]:
    """Migrate the database and log what this process works with. On Postgres, watch for frozen processes meanwhile."""
    chosen = settings()
    prepare_storage()
    key = "a key is set" if chosen.api_key else "no key is set"
    log.info("Jevboard %s on %s. Jev is at %s, and %s.", __version__, chosen.database_name, chosen.endpoint, key)
    for name in chosen.connections:
        log.info("The connection %s is at %s.", name, chosen.all_connections[name].host)
    with ExitStack() as stack:
        stack.callback(engine().dispose)
        if not chosen.sqlite_file:
            from app.core.db import postgres  # its driver is slow to import

            stack.enter_context(postgres.watching_for_frozen())
        yield


def on_stop_signal(stop: Callable[[], None]) -> None:
    """Call `stop` on Ctrl+C or SIGTERM, and end at once on a second Ctrl+C.

    A second SIGTERM changes nothing, since `make` and shells pass on one that their whole group was sent.
    """
    asked = False

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal asked
        if asked and number == signal.SIGINT:
            os._exit(128 + number)
        asked = True
        stop()

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
