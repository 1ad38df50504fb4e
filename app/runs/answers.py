"""The answer cache, which all runs and projects share. Nothing in it is ever changed."""

import json
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.db.engine import among
from app.db.tables.base import now
from app.db.tables.runs import Answer, Call
from app.runs.scores import StoredAnswer
from jevboard.evals.questions import Questions
from jevboard.formats.hashes import exact_hash, to_json

_AT_ONCE = 3000  # SQLite limits a statement's parameters
# An answer may hold NaN. As text it is still no number, and it can be shown and exported.
_DECODER = json.JSONDecoder(parse_constant=str)


class Keys:
    """Cache keys for one endpoint's answers to a set of questions."""

    def __init__(self, endpoint: str, questions: Questions) -> None:
        self._endpoint = endpoint
        self._questions = {qid: to_json(question) for qid, question in questions.items()}

    def of(self, version: str, state_json: str, qid: str) -> bytes:
        return exact_hash(self._endpoint, version, state_json, self._questions[qid])


class NewCall(NamedTuple):
    version: str | None
    input_tokens: int | None
    seconds: float | None
    request_id: str | None


def save_calls(session: Session, run_id: int, calls: Sequence[NewCall]) -> list[int]:
    made = {"run_id": run_id, "made_at": now()}
    return _insert(session, Call, [call._asdict() | made for call in calls])


def save_answers(session: Session, answers: Sequence[tuple[int, bytes | None, Any]]) -> list[int]:
    """Each is a call's id, a key (None if it must never be reused) and the raw answer."""
    return _insert(session, Answer, [{"call_id": c, "key": key, "body": to_json(body)} for c, key, body in answers])


def _insert(session: Session, table: Any, rows: list[dict[str, Any]]) -> list[int]:
    # Ids rise in the order of the rows, but are returned in any. Asking for the order makes SQLite insert one by one.
    return sorted(session.scalars(table.__table__.insert().returning(table.id), rows)) if rows else []


def cached(session: Session, keys: Collection[bytes]) -> set[bytes]:
    """The keys that have an answer."""
    return {key for (key,) in _matching(session, select(Answer.key).distinct(), Answer.key.expression, keys)}


def oldest_answers(session: Session, keys: Collection[bytes], paid_by: list[int] | None) -> dict[bytes, StoredAnswer]:
    """The oldest answer under each key; with `paid_by`, the oldest that one of those runs paid for."""
    query = select(Answer.key, func.min(Answer.id)).group_by(Answer.key)
    if paid_by is not None:
        query = query.where(select(Call.run_id).where(Call.id == Answer.call_id).scalar_subquery().in_(paid_by))
    ids = dict(_matching(session, query, Answer.key.expression, keys))
    loaded = load(session, ids.values())
    return {key: loaded[id_] for key, id_ in ids.items()}


def load(session: Session, ids: Collection[int]) -> dict[int, StoredAnswer]:
    # Two look-ups by key, not a join, which Postgres plans as a full scan while a new table has no statistics.
    answers = _matching(session, select(Answer.id, Answer.body, Answer.call_id), Answer.id.expression, set(ids))
    columns = select(Call.id, Call.version, Call.input_tokens, Call.seconds, Call.request_id)
    calls = {call[0]: call for call in _matching(session, columns, Call.id.expression, {row[2] for row in answers})}
    return {id_: StoredAnswer(id_, _DECODER.decode(body), *calls[call_id]) for id_, body, call_id in answers}


def _matching(session: Session, query: Any, column: ColumnElement[Any], values: Collection[Any]) -> list[Any]:
    found: list[Any] = []
    remaining = iter(values)
    while batch := list(islice(remaining, _AT_ONCE)):
        found += session.connection().execute(query.where(among(column, batch))).all()
    return found
