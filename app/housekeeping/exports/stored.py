"""Answers and calls as they are stored, with nothing parsed."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.runs import Answer, Call


def bodies(session: Session, ids: Collection[int]) -> dict[int, Any]:
    return _by_id(session, ids, Answer.id, Answer.body, Answer.call_id)


def calls(session: Session, ids: Collection[int]) -> dict[int, Any]:
    return _by_id(session, ids, Call.id, Call.version, Call.input_tokens, Call.seconds, Call.request_id)


def _by_id(session: Session, ids: Collection[int], *columns: Any) -> dict[int, Any]:
    found: dict[int, Any] = {}
    remaining = iter(ids)
    while batch := list(islice(remaining, 3000)):
        found |= {
            row[0]: row for row in session.connection().execute(select(*columns).where(among(columns[0], batch))).all()
        }
    return found
