"""What the account services share: finding a record, and locking what has no row."""

import zlib
from typing import TypeVar

from sqlalchemy import delete, false, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Link
from app.core.db.tables.base import Record
from app.core.kit.errors import NotFound
from app.core.kit.lookup import LARGEST_ID

R = TypeVar("R", bound=Record)


def by_id(session: Session, kind: type[R], record_id: int, noun: str) -> R:
    record = session.get(kind, record_id) if 0 <= record_id <= LARGEST_ID else None
    if record is None:
        raise NotFound(f"There is no {noun} {record_id}.")
    return record


def lock_subject(session: Session, subject: str) -> None:
    """Wait for other transactions on this subject, and hold them off until the commit.

    Rules such as "no user exists yet" are about rows that are not there, so no row can be locked for them.
    """
    session.flush()
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(zlib.crc32(f"jevboard {subject}".encode()))))
    else:
        # Any write, even of nothing, takes SQLite's one write lock.
        session.execute(delete(Link).where(false()))
    session.expire_all()
