"""The answer cache, which all runs and projects share. Nothing in it is ever changed."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.runs import Answer, Call
from app.runs.asking.scores import StoredAnswer
from jevboard.evals.questions import Questions
from jevboard.formats.hashes import exact_hash, to_json

_AT_ONCE = 3000  # SQLite limits a statement's parameters
_OLDEST = {
    # SQLite takes the other columns from the row that has the minimum.
    "sqlite": "SELECT key, min(id), body, call_id FROM answers WHERE key {among} {only} GROUP BY key",
    "postgresql": "SELECT DISTINCT ON (key) key, id, body, call_id FROM answers WHERE key {among} {only} ORDER BY 1, 2",
}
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
    """Store answers and return their ids. Each is a call's id, a key (None if never to be reused) and a raw answer."""
    return _insert(session, Answer, [{"call_id": c, "key": key, "body": to_json(body)} for c, key, body in answers])


def _insert(session: Session, table: Any, rows: list[dict[str, Any]]) -> list[int]:
    # Ids rise in the order of the rows, but are returned in any. Asking for the order makes SQLite insert one by one.
    return sorted(session.scalars(table.__table__.insert().returning(table.id), rows)) if rows else []


def cached(session: Session, keys: Collection[bytes]) -> set[bytes]:
    """Find which of the keys have an answer."""
    return {key for (key,) in _fetch(session, "SELECT DISTINCT key FROM answers WHERE key {among}", keys)}


def oldest(session: Session, keys: Collection[bytes], paid_by: list[int] | None) -> dict[bytes, StoredAnswer]:
    """Find the oldest answer under each key. With `paid_by`, look only at answers that those runs paid for."""
    payers = ", ".join(f"{run_id:d}" for run_id in paid_by or ())
    only = f"AND (SELECT run_id FROM calls WHERE calls.id = call_id) IN ({payers})" if paid_by else ""
    query = _OLDEST[session.get_bind().dialect.name].replace("{only}", only)
    return _stored(session, _fetch(session, query, keys))


def load(session: Session, ids: Collection[int]) -> dict[int, StoredAnswer]:
    return _stored(session, _fetch(session, "SELECT id, id, body, call_id FROM answers WHERE id {among}", set(ids)))


def _stored(session: Session, rows: list[Any]) -> dict[Any, StoredAnswer]:
    """Make StoredAnswers of rows that each hold a key for the result, and an answer's id, body and call."""
    # A second look-up by key, not a join, which Postgres plans as a full scan while a new table has no statistics.
    query = "SELECT id, version, input_tokens, seconds, request_id FROM calls WHERE id {among}"
    calls = {call[0]: call for call in _fetch(session, query, {row[3] for row in rows})}
    bodies = _DECODER.decode(f"[{','.join([row[2] for row in rows])}]")
    make = StoredAnswer._make
    return {row[0]: make((row[1], body, *calls[row[3]])) for row, body in zip(rows, bodies, strict=True)}


def _fetch(session: Session, query: str, values: Collection[Any]) -> list[Any]:
    """Run a query over many values on the driver itself, since SQLAlchemy binds thousands of them slowly."""
    connection, ordered = session.connection(), sorted(values)
    found: list[Any] = []
    for start in range(0, len(ordered), _AT_ONCE):
        batch = ordered[start : start + _AT_ONCE]
        if connection.dialect.name == "sqlite":
            among, bound = f"IN ({','.join('?' * len(batch))})", tuple(batch)
        else:
            among, bound = "= ANY(%b)", (batch,)
        found += connection.exec_driver_sql(query.format(among=among), bound).all()
    return found
