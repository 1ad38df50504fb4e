"""Connections and transactions, the same on SQLite and Postgres.

Both read committed data. SQLite takes its write lock at a transaction's first write, so a read that decides a write
must come after `lock`, and no write may be held open across slow work.
"""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    URL,
    BigInteger,
    ColumnElement,
    Engine,
    Integer,
    Table,
    Text,
    TypeDecorator,
    any_,
    cast,
    create_engine,
    delete,
    event,
    false,
    func,
    literal,
    select,
    update,
)
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.orm import Session

from app.core.db.bulk import insert_tuples
from app.core.db.connections import budget
from app.core.db.tables.base import Record, Words, storable
from app.core.db.tables.jobs import Heartbeat
from app.core.settings import settings

# A host that vanishes is given up on within a minute. The name marks the connections that `postgres.py` may end.
_POSTGRES = {"connect_timeout": 10, "keepalives_idle": 15, "tcp_user_timeout": 45_000, "application_name": "jevboard"}


def engine() -> Engine:
    return _engine_for(settings().database, budget().pool)


@cache
def _engine_for(url: URL, most: int) -> Engine:
    kept = min(8, most)
    pool: dict[str, Any] = {"pool_size": kept, "max_overflow": most - kept, "hide_parameters": True}
    pool["pool_use_lifo"] = True  # the connection that wrote last still has the pages in its cache
    if url.drivername != "sqlite":
        made = create_engine(url, pool_pre_ping=True, connect_args=_POSTGRES, **pool)
        event.listen(made, "connect", _tune_postgres)
    else:
        made = create_engine(url, connect_args={"isolation_level": "IMMEDIATE", "timeout": 60}, **pool)
        event.listen(made, "connect", _tune_sqlite)
    return made


def _tune_postgres(connection: DBAPIConnection, _: object) -> None:
    # At the default of 4, which is meant for spinning disks, each page of a run scans the whole answer cache.
    connection.cursor().execute("SET random_page_cost = 1.1")
    connection.cursor().execute("SET lock_timeout = '30s'")
    connection.commit()


def _tune_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # secure_delete overwrites freed pages, so that a deleted dataset's text is really gone from the file.
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    # A batch of 500 decisions changes about as many pages. At the defaults they would overflow the cache, and every
    # second batch would wait for a checkpoint.
    connection.execute("PRAGMA cache_size=-8000")
    connection.execute("PRAGMA wal_autocheckpoint=8000")


@contextmanager
def transaction() -> Iterator[Session]:
    """Open a session that commits at the end unless something is raised. Long work may commit along the way."""
    with Session(engine(), expire_on_commit=False) as session:
        yield session
        session.commit()


def lock(session: Session, record: Record) -> None:
    """Hold `record` against other writers until the commit, and reload it."""
    session.flush()
    kind = type(record)
    touch = update(kind).where(kind.id == record.id).values(created_at=kind.created_at)
    session.execute(touch, execution_options={"synchronize_session": False})
    session.refresh(record)


def lock_subject(session: Session, subject: str) -> None:
    """Wait for other transactions on this subject, and hold them off until the commit.

    Rules such as "no user exists yet" are about rows that are not there, so no row can be locked for them.
    """
    session.flush()
    if settings().sqlite_file:
        session.execute(delete(Heartbeat).where(false()))  # any write, even of nothing, takes SQLite's one write lock
    else:
        session.execute(select(func.pg_advisory_xact_lock(zlib.crc32(f"jevboard {subject}".encode()))))
    session.expire_all()


def among(column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """Match a page of values, as IN does. Many parameters are slow to bind, so numbers and words go as one."""
    is_number = isinstance(column.type, Integer)
    if is_number and len(values) > 1 and max(values) - min(values) + 1 == len(set(values)):
        return column.between(min(values), max(values))
    on_sqlite = engine().dialect.name == "sqlite"
    if not is_number and not isinstance(column.type, Words):
        return column.in_(values) if on_sqlite else column == any_(literal(list(values), ARRAY(column.type)))
    listed = literal(json.dumps(list(values if is_number else map(storable, values)), ensure_ascii=False))
    if on_sqlite:
        return column.in_(select(func.json_each(listed).table_valued("value")))
    # Postgres cannot count these, so it looks each one up. Shown many, it scans a table that it has not yet analysed.
    each = cast(func.json_array_elements_text(cast(listed, JSON)), BigInteger if is_number else Text)
    return column == any_(func.array(select(each).scalar_subquery()))


def upsert(table: Any) -> Any:
    """Start an INSERT that can say what to do on a conflict. Each database has its own, with the same methods."""
    return import_module(f"sqlalchemy.dialects.{engine().dialect.name}").insert(table)


def insert_many(session: Session, table: Any, rows: Sequence[dict[str, Any]]) -> None:
    """Insert rows in bulk, without making objects of them. Every row has the same keys."""
    if not rows:
        return
    target: Table = table.__table__
    names = list(rows[0])
    if len(names) == len(target.columns) and not any(isinstance(one.type, TypeDecorator) for one in target.columns):
        insert_tuples(session, table, names, list(map(itemgetter(*names), rows)))
    else:
        session.execute(target.insert(), rows)
