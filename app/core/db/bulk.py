"""Inserting many rows at the driver's speed: COPY on Postgres, and a hundred rows a statement on SQLite."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import Connection, Table
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

_STATEMENT_ROWS = 100


def insert_tuples(
    session: Session, table: Any, columns: Sequence[str], rows: Sequence[Sequence[Any]], *, scattered: bool = False
) -> None:
    """Insert rows in bulk.

    Values go to the driver as they are: no default is filled in, and no `Words`, `JsonText` or `Moment` applied.
    Rows that are `scattered` over an index go one a statement, since SQLite first copies every page that a statement
    of several rows changes.
    """
    if not rows:
        return
    target: Table = table.__table__
    connection = session.connection()
    names = ", ".join(map(connection.dialect.identifier_preparer.quote, columns))
    if connection.dialect.name == "postgresql":
        _copy(connection, f"COPY {target.name} ({names}) FROM STDIN", rows)
        return
    marks = f"({', '.join('?' * len(columns))})"
    whole = 0 if scattered else len(rows) - len(rows) % _STATEMENT_ROWS
    joined = [tuple(chain.from_iterable(rows[at : at + _STATEMENT_ROWS])) for at in range(0, whole, _STATEMENT_ROWS)]
    for size, values in ((_STATEMENT_ROWS, joined), (1, list(map(tuple, rows[whole:])))):
        if values:
            statement = f"INSERT INTO {target.name} ({names}) VALUES {', '.join([marks] * size)}"
            connection.exec_driver_sql(statement, values)


def moments_as_stored(moments: list[datetime]) -> list[str]:
    """Write times in UTC as a `Moment` column holds them. msgspec does so several times as fast as `isoformat`."""
    return [f"{text[:10]} {text[11:-1]}.000000"[:26] for text in msgspec.to_builtins(moments)]


def _copy(connection: Connection, statement: str, rows: Sequence[Sequence[Any]]) -> None:
    import psycopg  # slow to import, and of no use on SQLite

    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        # Callers tell a missing parent, a full disk and a lost connection by SQLAlchemy's errors.
        if driver.broken:
            connection.invalidate(error)
        raise DBAPIError.instance(
            statement, None, error, psycopg.Error, connection_invalidated=driver.broken
        ) from error
