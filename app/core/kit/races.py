"""One rule settles every race between a deletion and a write that refers to what it deletes.

A transaction's first write takes the lock of its project, as a deletion does, and then makes sure that all that it has
looked up is still there. So either the deletion comes second and sees the write, or the write is refused with 404.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import event, select, update
from sqlalchemy.exc import IntegrityError, NoResultFound, OperationalError
from sqlalchemy.orm import ORMExecuteState, Session, SessionTransaction
from sqlalchemy.orm.exc import ObjectDeletedError, StaleDataError

from app.core.db.engine import transaction
from app.core.db.tables.base import Record
from app.core.db.tables.projects import Project
from app.core.kit.errors import Conflict, NotFound

_Key = tuple[type[Record], int]


@dataclass
class LookedUp:
    """What a session has looked up, and which of that its present transaction has made sure of."""

    records: set[_Key] = field(default_factory=set)
    held: set[_Key] = field(default_factory=set)


@contextmanager
def guarded_transaction() -> Iterator[Session]:
    """Open the transaction of a request or a job. An error that a deletion caused meanwhile becomes a refusal."""
    with transaction() as session:
        relied = session.info[LookedUp] = LookedUp()
        try:
            yield session
            session.commit()
        except (NotFound, OperationalError):
            raise
        except Exception as error:
            session.rollback()
            for kind, id_ in _in_order(relied.records):
                _require(session, kind, id_, lock=False)
            if _met_a_deletion(error):
                raise Conflict("Something that this refers to has just been deleted. Look again.") from error
            raise


def rely_on(session: Session, record: Record) -> None:
    if relied := session.info.get(LookedUp):
        relied.records.add((type(record), record.id))
        if project_id := getattr(record, "project_id", None):
            relied.records.add((Project, project_id))


def noun_of(kind: type[Record]) -> str:
    return re.sub(r"(?<=.)([A-Z])", r" \1", kind.__name__).lower()


@event.listens_for(Session, "before_flush")
def _before_flush(session: Session, *_: Any) -> None:
    lock_what_was_looked_up(session)


@event.listens_for(Session, "do_orm_execute")
def _before_statement(state: ORMExecuteState) -> None:
    if state.is_insert or state.is_update or state.is_delete:
        lock_what_was_looked_up(state.session)


@event.listens_for(Session, "after_transaction_end")
def _let_go(session: Session, ended: SessionTransaction) -> None:
    if ended.parent is None and (relied := session.info.get(LookedUp)):
        relied.held.clear()


def lock_what_was_looked_up(session: Session) -> None:
    if relied := session.info.get(LookedUp):
        for kind, id_ in _in_order(relied.records - relied.held):
            _require(session, kind, id_, lock=kind is Project)
            relied.held.add((kind, id_))


def _in_order(keys: set[_Key]) -> list[_Key]:
    """Put projects first, and go by id, so that no two transactions wait for each other."""
    return sorted(keys, key=lambda key: (key[0] is not Project, key[1], key[0].__name__))


def _require(session: Session, kind: Any, id_: int, *, lock: bool) -> None:
    there = [kind.id == id_, *([~kind.hidden] if hasattr(kind, "hidden") else [])]
    locking = update(kind).where(*there).values(created_at=kind.created_at).returning(kind.id)
    if session.connection().scalar(locking if lock else select(kind.id).where(*there)) is None:
        raise NotFound(f"The {noun_of(kind)} has been deleted.")


def _met_a_deletion(error: Exception) -> bool:
    """Say whether the error comes of a deleted record that was reached through another, and so was not looked up."""
    if isinstance(error, IntegrityError):
        code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", None)
        return code in ("23503", "SQLITE_CONSTRAINT_FOREIGNKEY")
    return isinstance(error, StaleDataError | ObjectDeletedError | NoResultFound)
