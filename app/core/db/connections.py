"""Sharing out the connections that Postgres allows between a server and its worker."""

from dataclasses import dataclass
from functools import cache

from app.core.settings import FEWEST_CONNECTIONS, settings
from jevboard.errors import InputError

_ENOUGH = 90  # more would never be used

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


def set_limit(allowed: int) -> None:
    """Keep within the connections that Postgres allows this role. Call it before any pool is filled."""
    if allowed < FEWEST_CONNECTIONS:
        raise InputError(
            f"Postgres allows this role {allowed} connections, and Jevboard needs {FEWEST_CONNECTIONS}. "
            "Raise max_connections, or the CONNECTION LIMIT of the role or the database."
        )
    _allowed[settings().database_url] = allowed
