"""What the service's commands share. Heavy imports wait until a command runs: the offline ones start here too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from jevboard.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


@contextmanager
def reporting() -> Iterator[None]:
    """Read the settings and start the log. A refusal ends the command with its message and status 1."""
    from app.operations.logs import start_logging

    try:
        start_logging()
        yield
    except InputError as error:
        say(f"Error: {error.detail}")
        raise typer.Exit(1) from None


@contextmanager
def database() -> Iterator["Session"]:
    """A transaction on the migrated database, which is created if need be."""
    from app.db.engine import transaction
    from app.startup import explaining_storage, prepare_storage

    with reporting():
        prepare_storage()
        with explaining_storage(), transaction() as session:
            yield session


def say(message: str) -> None:
    """Standard output is kept for what a script would capture."""
    typer.echo(message, err=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Never wrapped or cut, so that `grep` finds whole rows."""
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%MZ}"
    return "-" if value is None else "".join(letter if letter.isprintable() else " " for letter in str(value))
