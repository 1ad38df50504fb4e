"""What Jevboard needs of a Postgres server, and its guard against a process that freezes while it holds a lock."""

import logging
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from sqlalchemy import text
from sqlalchemy.exc import SQLAlchemyError

from app.core.db.connections import set_limit
from app.core.db.engine import engine
from jevboard.errors import InputError

log = logging.getLogger(__name__)

FROZEN_SECONDS = 15
_MIGRATION_LOCK = zlib.crc32(b"jevboard migration")

# Postgres's own idle timeout would also end a long computation that has only read, and misses a client that stops
# in the middle of a COPY or a batch.
_END_FROZEN = text("""
    SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
      AND (application_name = 'jevboard' OR starts_with(application_name, 'dbos_transact'))
      AND xact_start IS NOT NULL AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
      AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')
""")
_ALLOWED = """
    SELECT least(
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0),
        (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
        (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))
"""
_MAY_CREATE = """
    SELECT current_user, current_database(),
        to_regclass('alembic_version') IS NOT NULL OR has_schema_privilege(current_schema(), 'CREATE'),
        coalesce(has_schema_privilege(to_regnamespace('dbos'), 'USAGE'),
            has_database_privilege(current_database(), 'CREATE'))
"""


@contextmanager
def migration_lock() -> Iterator[None]:
    """Hold the lock for migrating. A database that Jevboard cannot work with is refused before it is touched."""
    with _connect() as connection:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            raise InputError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
        _require_session(connection)
        _require_rights(connection)
        set_limit(connection.execute(_ALLOWED).fetchall()[0][0])
        # Polled: DBOS builds indexes concurrently, which would wait for ever on a statement blocked on this lock.
        while connection.execute("SELECT pg_try_advisory_lock(%s)", [_MIGRATION_LOCK]).fetchone() != (True,):
            time.sleep(0.2)
        yield


def _connect() -> psycopg.Connection[Any]:
    _, address = engine().dialect.create_connect_args(engine().url)
    return psycopg.connect(**{"connect_timeout": 10, **address}, autocommit=True, prepare_threshold=None)


def _backend(connection: psycopg.Connection[Any]) -> int:
    return int(connection.execute("SELECT pg_backend_pid()").fetchall()[0][0])


def _require_session(connection: psycopg.Connection[Any]) -> None:
    """Refuse a pooler in transaction mode, which moves a client between backends or gives two clients the same one."""
    if _backend(connection) == connection.info.backend_pid:
        return
    with _connect() as other:
        seen = {(id(client), _backend(client)) for client in [connection, connection, other, other] * 3}
    if len(seen) > 2 or len({backend for _, backend in seen}) < 2:
        raise InputError(
            "JEVBOARD_DATABASE_URL leads to a pooler in transaction mode, such as PgBouncer, which would lose the "
            "locks that keep an answer from being paid for twice. Use the direct address of Postgres (its port is "
            "usually 5432), or a pool with pool_mode = session."
        )


def _require_rights(connection: psycopg.Connection[Any]) -> None:
    role, database, tables, queue = connection.execute(_MAY_CREATE).fetchall()[0]
    lacking = [f'GRANT USAGE, CREATE ON SCHEMA public TO "{role}";'] * (not tables)
    lacking += [f'CREATE SCHEMA IF NOT EXISTS dbos; ALTER SCHEMA dbos OWNER TO "{role}";'] * (not queue)
    if lacking:
        raise InputError(
            f"The Postgres role {role} may not create Jevboard's tables and the job queue's schema. "
            f"As an administrator of the database {database}, run: {' '.join(lacking)}"
        )


def end_frozen_transactions() -> None:
    """End each connection of Jevboard's that keeps another waiting while its own process has fallen silent."""
    with engine().begin() as connection:
        for process, _ in connection.execute(_END_FROZEN, {"seconds": FROZEN_SECONDS}):
            log.warning("Ended Postgres connection %d, whose process has been silent while it held a lock", process)


@contextmanager
def watching_for_frozen() -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(2):
            with suppress(SQLAlchemyError):
                end_frozen_transactions()

    threading.Thread(target=watch, name="frozen transactions", daemon=True).start()
    try:
        yield
    finally:
        done.set()
