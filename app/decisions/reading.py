"""From what a caller sent to a decision that can be stored."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from app.db.tables.base import storable
from app.db.tables.thresholds import PRODUCTION
from app.decisions.schemas import MOST_NAME_CHARS, NewDecision
from app.kit.lookup import LARGEST_ID
from app.projects.service import is_slug
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import quoted
from jevboard.formats.rows import row_problem

_FIELDS = frozenset(NewDecision.model_fields)
_CLOCK_SLACK = timedelta(days=1)
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)


class Unsound(ValueError):
    """One decision or outcome cannot be taken. Its text says why."""


class Logged(NamedTuple):
    """`state` and `meta` are JSON text. `asked` is the wording, where the sender gives it."""

    key: str
    at: datetime
    channel: str
    revision: int | None
    model: str | None
    acted: bool | None
    answers: dict[str, Any]
    answers_json: str
    state: str | None
    meta: str | None
    asked: dict[str, Any] | None = None


def logged(sent: Any, arrived: datetime) -> Logged:
    """Raises Unsound."""
    if type(sent) is not dict:
        raise Unsound('A decision is an object, such as {"id": "…", "answers": {…}}.')
    if not _FIELDS.issuperset(sent):
        raise Unsound(f"A decision has no field {quoted(min(sent.keys() - _FIELDS))}. Put your own under meta.")
    get = sent.get
    answers, state, meta, acted, revision = get("answers"), get("state"), get("meta"), get("acted"), get("revision")
    if type(answers) is not dict:
        raise Unsound("answers must be the object of that name in Jev's reply.")
    if acted is not None and type(acted) is not bool:
        raise Unsound("acted must be true or false.")
    if revision is not None and not (type(revision) is int and 0 < revision <= LARGEST_ID):
        raise Unsound("revision must be a revision's number.")
    if meta is not None and type(meta) is not dict:
        raise Unsound("meta must be an object.")
    # An audit makes a dataset's row of it.
    if problem := row_problem("" if state is None else state, meta or {}):
        raise Unsound(problem)
    channel, model = get("channel") or PRODUCTION, get("model")
    if channel != PRODUCTION and not (type(channel) is str and is_slug(channel)):
        raise Unsound("channel must be a channel's name, such as staging.")
    return Logged(
        key_of(get("id")),
        _moment(get("at"), arrived),
        channel,
        revision,
        _name(model, "model") if model else None,
        acted,
        answers,
        _written(answers),
        None if state is None else to_json(state),
        to_json(meta) if meta else None,
    )


def key_of(given: Any) -> str:
    return _name(str(given) if type(given) is int else given, "id")


def _name(given: Any, field: str) -> str:
    if type(given) is not str or not 0 < len(given) <= MOST_NAME_CHARS or storable(given) != given:
        raise Unsound(f"{field} must be text of 1 to {MOST_NAME_CHARS} characters.")
    return given


def _moment(given: Any, arrived: datetime) -> datetime:
    if given is None:
        return arrived
    try:
        moment = datetime.fromtimestamp(given, UTC) if type(given) in (int, float) else datetime.fromisoformat(given)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        raise Unsound(
            f"at must be a time such as 2026-05-31T09:30:00Z, or Unix seconds, not {quoted(given)}."
        ) from None
    if not _EARLIEST <= moment <= arrived + _CLOCK_SLACK:
        raise Unsound(f"at is {moment:%Y-%m-%d}, which is in the future or before Jev. Check the sender's clock.")
    return moment


def _written(answers: dict[str, Any]) -> str:
    try:
        return to_json(answers)
    except RecursionError:
        raise Unsound("answers is nested too deeply.") from None


def read_json(text: str | None) -> Any:
    """An answer may hold NaN. As text it is still no number, and it can be shown."""
    return None if text is None else json.loads(text, parse_constant=str)
