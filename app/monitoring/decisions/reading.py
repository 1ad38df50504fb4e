"""From what a caller sent to a decision that can be stored.

No message here quotes a value. Messages are stored with jobs, where the project's retention of text does not reach.
"""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from app.core.db.tables.base import storable
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.lookup import LARGEST_ID
from app.core.kit.parsing import parse_json
from app.monitoring.decisions.schemas import MAX_PART_BYTES, MOST_NAME_CHARS, NewDecision
from app.projects.service import is_slug
from jevboard.formats.hashes import to_json
from jevboard.formats.json_values import TOO_DEEP, flaw
from jevboard.formats.limits import MAX_NESTING
from jevboard.formats.rows import row_problem

_FIELDS = frozenset(NewDecision.model_fields)
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,30}")
_CLOCK_SLACK = timedelta(days=1)
_PLAIN_VALUES = frozenset((str, int, bool))
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
_UNIX_TIME = re.compile(r"[0-9]{10,19}(\.[0-9]+)?")
_MOST_SECONDS = 1e11  # the year 5138, so a larger number is in a smaller unit
_ANSWER_FIELDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("type", "choice"), (str,)),
    **dict.fromkeys(("score", "noul", "confidence"), (int, float)),
    **dict.fromkeys(("probabilities", "legend"), (dict,)),
}


class Unsound(ValueError):
    """One decision or outcome cannot be taken. Its text says why."""


class Logged(msgspec.Struct, gc=False):
    """A sound decision. `state` and `meta` are JSON text, and `asked` is the wording, where the sender gives it."""

    key: str
    at: datetime
    is_dated: bool  # or else `at` is when it arrived
    channel: str
    revision: int | None
    model: str | None
    acted: bool | None
    answers: dict[str, Any]
    answers_json: str
    state: str | None
    meta: str | None
    labels: dict[str, Any] | None
    paused: bool = False  # by the sender's own word
    asked: dict[str, Any] | None = None
    requested: str | None = None  # the model that a span asked for

    @property
    def size(self) -> int:
        return len(self.answers_json) + len(self.state or "") + len(self.meta or "") + len(str(self.labels))


def read_json(text: str | None) -> Any:
    """Parse a stored part of a decision."""
    return None if text is None else parse_json(text, nan_as_text=True)


def logged(sent: Any, arrived: datetime) -> Logged | str:
    """Read one decision, or say why it is unsound. NaN, which pandas writes for an empty cell, counts as no value."""
    if type(sent) is not dict:
        return 'A decision is an object, such as {"id": "…", "answers": {…}}.'
    try:
        return _logged(sent, arrived)
    except Unsound as why:
        if not flaw(sent, depth=0):
            return str(why)
    try:
        return _logged(_without_nan(sent, depth=0) | {"answers": sent.get("answers")}, arrived)
    except Unsound as why:
        return str(why)


def _logged(sent: dict[str, Any], arrived: datetime) -> Logged:
    if not _FIELDS.issuperset(sent):
        name = min(sent.keys() - _FIELDS)
        named = f'no field "{name}"' if _FIELD_NAME.fullmatch(name) else "only the fields that the manual lists"
        raise Unsound(f"A decision has {named}. Put your own under meta.")
    get = sent.get
    answers, state, meta, acted, revision = get("answers"), get("state"), get("meta"), get("acted"), get("revision")
    if type(answers) is not dict:
        raise Unsound("answers must be the object of that name in Jev's reply.")
    if acted is not None and type(acted) is not bool:
        raise Unsound("acted must be true or false.")
    if (paused := get("paused")) is not None and type(paused) is not bool:
        raise Unsound("paused must be true or false.")
    if revision is not None and not (
        type(revision) in (int, float) and 0 < revision <= LARGEST_ID and not revision % 1
    ):
        raise Unsound("revision must be a revision's number.")
    if meta is not None and type(meta) is not dict:
        raise Unsound("meta must be an object.")
    if (labels := get("labels")) is not None and (type(labels) is not dict or flaw(labels)):
        raise Unsound('labels must be an object such as {"team": "billing"}.')
    if labels:
        _written(labels, "labels")
    if type(state) in (bool, int, float):
        raise Unsound("state must be text, an object or an array.")
    # An audit makes a dataset's row of it.
    if problem := row_problem("" if state is None else state, meta or {}):
        raise Unsound(problem)
    channel, model, at = get("channel") or PRODUCTION, get("model"), get("at")
    if channel != PRODUCTION and not (type(channel) is str and is_slug(channel)):
        raise Unsound("channel must be a channel's name, such as staging.")
    # Slices find a value by its spelling, so meta with a fraction in it is written in the usual way.
    is_plain = meta and _PLAIN_VALUES.issuperset(map(type, meta.values()))
    return Logged(
        key_of(get("id")),
        arrived if at is None else moment_of(at, arrived),
        at is not None,
        channel,
        revision and int(revision),
        _name(model, "model") if model else None,
        acted,
        answers,
        _written(answers, "answers", _quick_json),
        None if state is None else to_json(state),
        _written(meta, "meta", _quick_json if is_plain else to_json) if meta else None,
        labels,
        paused is True,
    )


def _without_nan(value: Any, depth: int) -> Any:
    """Leave out each member that is NaN or infinite, and make each such item of an array null."""
    if depth > MAX_NESTING + 1:
        raise Unsound(f"The decision {TOO_DEEP}.")
    if type(value) is dict:
        return {key: _without_nan(inner, depth + 1) for key, inner in value.items() if not _is_nan(inner)}
    if type(value) is list:
        return [None if _is_nan(inner) else _without_nan(inner, depth + 1) for inner in value]
    return value


def _is_nan(value: Any) -> bool:
    return type(value) is float and not math.isfinite(value)


def key_of(given: Any) -> str:
    """Read the caller's id for a decision, or raise Unsound."""
    return _name(str(given) if type(given) is int else given, "id")


def _name(given: Any, field: str) -> str:
    if type(given) is str and 0 < len(given) <= MOST_NAME_CHARS and (given.isprintable() or storable(given) == given):
        return given
    raise Unsound(f"{field} must be text of 1 to {MOST_NAME_CHARS} characters.")


def moment_of(given: Any, arrived: datetime) -> datetime:
    """Read a time in ISO 8601, which may end in " UTC", or in Unix seconds, milli-, micro- or nanoseconds."""
    try:
        if type(given) is str and ("-" in given or not _UNIX_TIME.fullmatch(given)):
            moment = datetime.fromisoformat(given.removesuffix(" UTC").replace(" +", "+"))
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        else:
            seconds = float(given)
            while _MOST_SECONDS < seconds < 1e20:
                seconds /= 1000
            moment = datetime.fromtimestamp(seconds, UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        raise Unsound("at must be a time such as 2026-05-31T09:30:00Z, or a Unix time.") from None
    if moment < _EARLIEST or (moment > arrived and moment - arrived > _CLOCK_SLACK):
        raise Unsound(f"at is {'before Jev' if moment < arrived else 'in the future'}. Check the sender's clock.")
    return moment


def _written(value: dict[str, Any], field: str, write: Callable[[Any], str] = to_json) -> str:
    try:
        text = write(value)
    except RecursionError:
        raise Unsound(f"{field} is nested too deeply.") from None
    if len(text) > MAX_PART_BYTES:
        raise Unsound(f"{field} is over {MAX_PART_BYTES // 2**20} MiB as JSON. Put long texts in the state.")
    return text


def _quick_json(value: dict[str, Any]) -> str:
    """Write what `to_json` does, but for the spelling of exponents, and faster. A null from msgspec may be a NaN."""
    try:
        written = msgspec.json.encode(value).decode("ascii")
    except UnicodeError:
        return to_json(value)
    return to_json(value) if "null" in written or "\x7f" in written else written


def without_text(answers: dict[str, Any], predicted: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Keep only what Jev itself puts in answers, since a caller's additions may quote the state.

    `predicted` is what a revision read in them, if one did. An answer that it could not read is then emptied, and so is
    a choice that it did not take. A bad field is emptied and not left out, so that an unusable answer stays so.
    """
    kept = {qid: _jevs_fields(answer) for qid, answer in answers.items() if type(answer) is dict}
    if predicted is None:
        return kept
    for qid, answer in kept.items():
        if qid not in predicted:
            answer.clear()
        elif answer.get("choice") not in (None, predicted[qid]):
            answer["choice"] = ""
    return kept


def _jevs_fields(answer: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name: value if value is None or type(value) in _ANSWER_FIELDS[name] else ""
        for name, value in answer.items()
        if name in _ANSWER_FIELDS
    }
    return fields if fields.get("type") in (None, "choice", "score", "noul") else fields | {"type": ""}
