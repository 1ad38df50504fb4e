"""Choosing decisions: what every count on the Production page links to."""

from collections import Counter
from datetime import UTC, date, datetime, time
from typing import Any

from sqlalchemy import ColumnElement, Select, func, or_, select
from sqlalchemy.orm import Session

from app.db.tables.decisions import Decision
from app.db.tables.projects import Project
from app.decisions.reading import read_json
from app.decisions.schemas import DecisionFilter, DecisionOut, SliceOut, SlicesOut
from app.kit.errors import Refusal
from jevboard.evals.applying import Reason
from jevboard.evals.slices import EMPTY, NO_VALUE, slice_name
from jevboard.formats.hashes import to_json

SLICED = 10_000
_MOST_SLICES = _MOST_FIELDS = 50


def listed_decisions(project: Project, wanted: DecisionFilter) -> Select[Decision]:
    """Newest first."""
    query = select(Decision).where(Decision.project_id == project.id, *_conditions(wanted))
    return query.order_by(Decision.at.desc(), Decision.id.desc())


def shown(decision: Decision) -> DecisionOut:
    plain = "at", "channel", "revision", "model", "reason", "confidence", "acted", "reworded", "outcome", "contradicted"
    texts = {name: read_json(getattr(decision, name)) for name in ("predicted", "answers", "state")}
    # Pydantic refuses a key with half a surrogate pair, which these may have.
    return DecisionOut.model_construct(
        id=decision.key,
        act=decision.reason is Reason.CONFIDENT,
        meta=read_json(decision.meta) or {},
        **{name: getattr(decision, name) for name in plain} | texts,
    )


def slices_of(session: Session, project: Project, wanted: DecisionFilter) -> SlicesOut:
    """By the meta field in `slice`, the largest first."""
    every = listed_decisions(project, wanted.model_copy(update={"slice_value": None}))
    found = Counter(
        map(tuple, session.execute(every.with_only_columns(Decision.meta, Decision.acted_on).limit(SLICED)))
    )
    fields: Counter[str] = Counter()
    decisions: Counter[str] = Counter()
    acted: Counter[str] = Counter()
    for (text, acted_on), count in found.items():
        meta = read_json(text) or {}
        fields.update(dict.fromkeys(meta, count))
        decisions[name := slice_name(meta.get(wanted.slice))] += count
        acted[name] += count * acted_on
    largest = decisions.most_common(_MOST_SLICES) if wanted.slice else []
    return SlicesOut(
        decisions=found.total(),
        fields=[name for name, _ in fields.most_common(_MOST_FIELDS)],
        slices=[SliceOut(name=name, decisions=count, acted=acted[name]) for name, count in largest],
    )


def _conditions(wanted: DecisionFilter) -> list[ColumnElement[bool]]:
    if (wanted.question is None) != (wanted.answer is None):
        raise Refusal("Give question and answer together.")
    acts = Decision.reason == Reason.CONFIDENT
    tests: dict[str, Any] = {
        "start": lambda day: Decision.at >= _at(day, time.min),
        "to": lambda day: Decision.at <= _at(day, time.max),
        "id": lambda key: Decision.key == key,
        "channel": lambda name: Decision.channel == name,
        "revision": lambda number: Decision.revision == (number or None),
        "model": lambda name: Decision.model == (None if name == NO_VALUE else name),
        "act": lambda yes: Decision.acted_on == yes,
        "reason": lambda reason: Decision.reason == reason,
        "question": lambda qid: _has(Decision.predicted, qid, to_json(wanted.answer)),
        "min_confidence": lambda least: Decision.confidence >= least,
        "below_confidence": lambda edge: Decision.confidence < edge,
        "disagreed": lambda yes: (Decision.acted.is_not(None) & (Decision.acted != acts)) == yes,
        "reworded": lambda yes: Decision.reworded == yes,
        "has_outcome": lambda yes: Decision.outcome.is_not(None) == yes,
        "contradicted": lambda yes: Decision.contradicted == yes,
        "slice_value": lambda name: _in_slice(wanted.slice or "", name),
        "text": _mentions,
    }
    return [test(value) for name, test in tests.items() if (value := getattr(wanted, name)) is not None]


def _at(day: date, clock: time) -> datetime:
    return datetime.combine(day, clock, UTC)


def _holds(column: Any, text: str) -> ColumnElement[bool]:
    """Exactly, on both databases: SQLite's LIKE ignores letter case."""
    return func.replace(func.coalesce(column, ""), text, "") != func.coalesce(column, "")


def _has(column: Any, key: str, written: str) -> ColumnElement[bool]:
    """The JSON text of an object has this member."""
    return or_(*(_holds(column, f"{to_json(key)}:{written}{end}") for end in ",}"))


def _in_slice(field: str, name: str) -> ColumnElement[bool]:
    """A slice is named by a text as it is, and by any other value as JSON."""
    if name == NO_VALUE:
        return ~_holds(Decision.meta, f"{to_json(field)}:") | _has(Decision.meta, field, "null")
    spellings = {to_json("" if name == EMPTY else name)}
    try:
        spellings.add(to_json(read_json(name)))
    except (ValueError, RecursionError):
        return _has(Decision.meta, field, *spellings)
    return or_(*(_has(Decision.meta, field, written) for written in spellings))


def _mentions(text: str) -> ColumnElement[bool]:
    """Letters beyond ASCII are stored as escapes, so those match only as typed, or in one of the usual cases."""
    spellings = {to_json(each)[1:-1].lower() for each in (text, text.lower(), text.upper(), text.title())}
    return or_(*(_holds(func.lower(column), each) for column in (Decision.state, Decision.meta) for each in spellings))
