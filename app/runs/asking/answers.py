"""The answer cache, which all runs and projects share. Nothing in it is ever changed."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.base import now
from app.core.db.tables.runs import Answer, Call
from app.core.kit.parsing import parse_json
from app.runs.asking.scores import StoredAnswer
from jevboard.evals.questions import Questions
from jevboard.formats.hashes import exact_hash, to_json

_AT_ONCE = 3000  # SQLite limits a statement's parameters
_OLDEST = {
    # SQLite takes the other columns from the row that has the minimum.
    "sqlite": "SELECT min(id), body, call_id, key FROM answers WHERE key {among} {only} GROUP BY key",
    "postgresql": "SELECT DISTINCT ON (key) id, body, call_id, key FROM answers WHERE key {among} {only} ORDER BY 4, 1",
}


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


def save_calls(session: Session, run_id: int, new: Sequence[NewCall]) -> list[int]:
    made = {"run_id": run_id, "made_at": now()}
    return _insert(session, Call, [call._asdict() | made for call in new])


def save_answers(session: Session, answers: Sequence[tuple[int, bytes | None, Any]]) -> list[int]:
    """Store answers and return their ids. Each is a call's id, a key (None if never to be reused) and a raw answer."""
    return _insert(session, Answer, [{"call_id": c, "key": key, "body": to_json(body)} for c, key, body in answers])


def _insert(session: Session, table: Any, rows: list[dict[str, Any]]) -> list[int]:
    # Ids rise in the order of the rows, but are returned in any. Asking for the order makes SQLite insert one by one.
    return sorted(session.scalars(table.__table__.insert().returning(table.id), rows)) if rows else []


def cached(session: Session, keys: Collection[bytes]) -> set[bytes]:
    """Find which of the keys have an answer."""
    return {key for (key,) in _by_key(session, "SELECT DISTINCT key FROM answers WHERE key {among}", keys)}


def oldest(session: Session, keys: Collection[bytes], paid_by: list[int] | None) -> dict[bytes, StoredAnswer]:
    """Find the oldest answer under each key. With `paid_by`, look only at answers that those runs paid for."""
    payers = ", ".join(f"{run_id:d}" for run_id in paid_by or ())
    only = f"AND (SELECT run_id FROM calls WHERE calls.id = call_id) IN ({payers})" if paid_by else ""
    rows = _by_key(session, _OLDEST[session.get_bind().dialect.name].replace("{only}", only), keys)
    return dict(zip([row[3] for row in rows], _parsed(session, rows), strict=True))


def load(session: Session, ids: Collection[int]) -> dict[int, StoredAnswer]:
    return {answer.id: answer for answer in _parsed(session, bodies(session, ids).values())}


def bodies(session: Session, ids: Collection[int]) -> dict[int, Any]:
    """Read answers as they are stored: for each id, a row of the id, the JSON text and the call's id."""
    return _by_id(session, ids, Answer.id, Answer.body, Answer.call_id)


def calls(session: Session, ids: Collection[int]) -> dict[int, Any]:
    """Read calls: for each id, a row of the id and the fields of a NewCall."""
    return _by_id(session, ids, Call.id, Call.version, Call.input_tokens, Call.seconds, Call.request_id)


def _parsed(session: Session, rows: Collection[Any]) -> list[StoredAnswer]:
    """Make StoredAnswers of rows that begin with an answer's id, body and call."""
    # A second look-up, not a join, which Postgres plans as a full scan while a new table has no statistics.
    call = calls(session, {row[2] for row in rows})
    parsed = parse_json(f"[{','.join([row[1] for row in rows])}]", nan_as_text=True)
    make = StoredAnswer._make
    return [make((row[0], body, *call[row[2]])) for row, body in zip(rows, parsed, strict=True)]


def _by_id(session: Session, ids: Collection[int], *columns: Any) -> dict[int, Any]:
    return {row[0]: row for row in session.connection().execute(select(*columns).where(among(columns[0], ids))).all()}


def _by_key(session: Session, query: str, keys: Collection[bytes]) -> list[Any]:
    """Run a query over many keys on the driver itself, since SQLAlchemy binds thousands of them slowly."""
    connection, ordered = session.connection(), sorted(keys)
    found: list[Any] = []
    bound: tuple[Any, ...]
    for start in range(0, len(ordered), _AT_ONCE):
        batch = ordered[start : start + _AT_ONCE]
        if connection.dialect.name == "sqlite":
            listed, bound = f"IN ({','.join('?' * len(batch))})", tuple(batch)
        else:
            listed, bound = "= ANY(%b)", (batch,)
        found += connection.exec_driver_sql(query.format(among=listed), bound).all()
    return found
