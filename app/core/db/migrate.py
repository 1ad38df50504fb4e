"""Bringing the database up to this release. Alembic is slow to import, so only a database that is behind loads it."""

import logging
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from app.core.assets import MIGRATIONS
from app.core.db import sqlite_files
from app.core.db.engine import engine
from app.core.settings import settings
from jevboard.errors import InputError
from jevboard.version import __version__

if TYPE_CHECKING:
    from alembic.config import Config

log = logging.getLogger(__name__)


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def is_behind(revision: str | None, what: str = "The database") -> bool:
    """Say whether a revision is older than this release's. One that this release has never heard of is refused."""
    known = sorted(file.name[:4] for file in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    if revision is not None and revision not in known:
        raise InputError(
            f"{what} is from a newer release of Jevboard than this one ({__version__}), and has not been changed. "
            "Upgrade Jevboard, or restore a backup that was made with this release."
        )
    return revision != known[-1]


def migrate(migrate_queue: Callable[[], None]) -> None:
    """Upgrade our tables and then the queue's. Of several processes, one does it and the others find it done."""
    file = settings().sqlite_file
    with one_at_a_time():
        with engine().connect() as connection:
            begun = inspect(connection).has_table("alembic_version")
            revision = connection.scalar(text("SELECT version_num FROM alembic_version")) if begun else None
        behind = is_behind(revision)
        if file:
            sqlite_files.suit_this_sqlite(file)
            _migrate_sqlite(file, revision, behind, migrate_queue)
            return
        if behind:
            with engine().begin() as connection:
                # Converting data may be slow, and is neither to be taken for frozen nor to give up on a lock.
                connection.exec_driver_sql("SET LOCAL application_name = 'jevboard migration'")
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                _upgrade(connection, revision)
        migrate_queue()


@contextmanager
def one_at_a_time() -> Iterator[None]:
    if file := settings().sqlite_file:
        sqlite_files.require_version()
        sqlite_files.create(file)
        with sqlite_files.lock(file, "migration"):
            yield
        return
    from app.core.db import postgres

    with postgres.migration_lock():
        yield


def _migrate_sqlite(file: Path, revision: str | None, behind: bool, migrate_queue: Callable[[], None]) -> None:
    # DBOS does not say whether it has anything to migrate, so the file's header remembers which DBOS saw it last.
    queue_release = zlib.crc32(version("dbos").encode()) >> 1
    with engine().connect() as connection:
        queue_changed = connection.exec_driver_sql("PRAGMA user_version").scalar() != queue_release
    if not (behind or queue_changed):
        return
    busy = f"An older Jevboard is using {file}, which this one has to migrate. Stop it first."
    with sqlite_files.claimed(file, "server", "worker", otherwise=busy):
        if revision is not None:
            # A name without a time, so that a migration that fails at every restart cannot fill the disk.
            kept = sqlite_files.kept_copy(file, f"{revision}-before-{__version__}")
            sqlite_files.remove_partial(kept.parent)
            sqlite_files.copy(file, kept)
            log.info("Copied the database to %s", kept)
        if behind:
            _upgrade_sqlite(revision)
        migrate_queue()
        with engine().begin() as connection:
            connection.exec_driver_sql(f"PRAGMA user_version={queue_release}")


def _upgrade_sqlite(revision: str | None) -> None:
    with engine().connect() as connection:
        connection.detach()
        # Alembic alters a table by copying and dropping it, and the drop would cascade to every row that refers to it.
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        # The driver begins no transaction for DDL, and a failure would leave half a schema.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        _upgrade(connection, revision)
        if broken := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise InputError(f"The migration was undone: it would leave rows of {broken[0]} without their {broken[2]}.")
        connection.commit()


def _upgrade(connection: Connection, revision: str | None) -> None:
    from alembic import command

    log.info("Migrating the database from %s", f"revision {revision}" if revision else "empty")
    config = alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
