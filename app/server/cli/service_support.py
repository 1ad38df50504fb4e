"""What the service's commands share. Heavy imports wait until a command runs."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from app.server.cli.output import say, table

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


def start() -> None:
    """Read the settings, so that a wrong one is the first thing said, and start the log."""
    from app.server.operations.logs import start_logging

    start_logging()


@contextmanager
def loading_code() -> Iterator[None]:
    """Keep the garbage collector from searching the code that is imported in this block, then or later.

    That code holds no garbage, and searching it would take an eighth of a restart.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@contextmanager
def database() -> Iterator["Session"]:
    """Open a transaction on the migrated database, which is created if need be."""
    from app.core.db.engine import transaction
    from app.server.startup import explaining_storage, prepare_storage

    start()
    prepare_storage()
    with explaining_storage(), transaction() as session:
        yield session


def say_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    say(*table(headings, [[_cell(value) for value in row] for row in rows], left=len(headings)))


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%MZ}"
    return "-" if value is None else str(value)
