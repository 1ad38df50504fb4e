"""Sharing out the connections that Postgres allows between a server and its worker."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import psycopg

from app.core.settings import FEWEST_CONNECTIONS, settings
from jevboard.errors import InputError

_ENOUGH = 90  # more would never be used
_ALLOWED = """
    SELECT least(
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0),
        (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
        (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))
"""

_allowed: dict[str | None, int] = {}


@dataclass(frozen=True)
class Budget:
    """How many connections each part may hold. The server and the worker each have a `pool`; `queue` is DBOS's.

    A request or a job may need a second connection while it holds its first. So the `requests` and `jobs` that a
    process works on at once always leave one free, and the others wait their turn.
    """

    pool: int
    queue: int
    requests: int
    jobs: int


def budget() -> Budget:
    chosen = settings()
    allowed = _allowed.get(chosen.database_url, _ENOUGH)
    return _shared_out(min(chosen.database_connections or _ENOUGH, allowed, _ENOUGH))


@cache
def _shared_out(total: int) -> Budget:
    queue = max(2, min(8, total // 8))
    pool = (total - queue - 2) // 2  # DBOS listens on one more, and one is left for a command
    jobs = max(1, min(16, pool * 2 // 5))
    return Budget(pool, queue, min(16, pool - jobs - 1), jobs)


def learn_limit(connection: psycopg.Connection[Any]) -> None:
    """Ask Postgres how many connections this role may have, before any pool is filled."""
    allowed = int(connection.execute(_ALLOWED).fetchall()[0][0])
    if allowed < FEWEST_CONNECTIONS:
        raise InputError(
            f"Postgres allows this role {allowed} connections, and Jevboard needs {FEWEST_CONNECTIONS}. "
            "Raise max_connections, or the CONNECTION LIMIT of the role or the database."
        )
    _allowed[settings().database_url] = allowed
