"""Choosing decisions: what every count on the Production page links to."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, and_, exists, false, func, literal, or_, select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from app.core.kit.errors import Refusal
from app.core.kit.matching import Phrase
from app.core.kit.paging import Page, Window, page_of
from app.monitoring.decisions.causes import why_disagreed
from app.monitoring.decisions.reading import read_json
from app.monitoring.decisions.schemas import DecisionFilter, DecisionOut, SliceOut, SlicesOut
from jevboard.evals.applying import Reason
from jevboard.evals.slices import EMPTY, NO_VALUE, slice_name
from jevboard.formats.hashes import to_json

SLICED = 10_000
_MOST_SLICES = _MOST_FIELDS = 50
_AT_ONCE = 200
_MOST_PIECES = 8
_HAS_NESTED_META = Decision.meta.like("_%{%")

Found = Row[*tuple[Any, ...]]


class _Selection:
    """The decisions that pass some filters, newest first.

    SQL narrows them down. It cannot read text as a reader does, or tell a meta field from a nested one of the same
    name, so for those filters each candidate is then confirmed here.
    """

    def __init__(self, session: Session, project: Project, wanted: DecisionFilter) -> None:
        self._session, self._phrase = session, Phrase(wanted.text or "")
        conditions = [Decision.project_id == project.id, *_conditions(wanted)]
        self._tests: list[Callable[[Found], bool]] = []
        if self._phrase.folded:
            conditions.append(_may_mention(self._phrase))
            self._tests.append(lambda row: self._phrase.is_in(read_json(row.state), read_json(row.meta)))
        if (name := wanted.slice_value) is not None:
            field = wanted.slice or ""
            in_slice = _in_slice(field, name)
            if session.scalar(select(exists().where(*conditions, _HAS_NESTED_META))):
                in_slice |= _HAS_NESTED_META
                slice_of = lru_cache(_AT_ONCE)(lambda meta: slice_name((read_json(meta) or {}).get(field)))
                self._tests.append(lambda row: slice_of(row.meta) == name)
            conditions.append(in_slice)
        self._query: Select[Decision] = (
            select(Decision).where(*conditions).order_by(Decision.at.desc(), Decision.id.desc())
        )

    def rows(self, most: int | None = None) -> Iterator[Found]:
        """Yield the `id`, `meta` and `acted_on` of each, holding only a few in memory."""
        columns = [Decision.id, Decision.meta, Decision.acted_on.label("acted_on")]
        query = self._query.with_only_columns(*columns, *([Decision.state] if self._phrase.folded else []))
        query = query.limit(None if self._tests else most).execution_options(yield_per=_AT_ONCE)
        with self._session.connection().execute(query) as found:
            yield from islice((row for row in found if all(test(row) for test in self._tests)), most)

    def page(self, window: Window) -> Page[Decision]:
        if not self._tests:
            return page_of(self._session, self._query, window)
        total, ids = 0, []
        for total, row in enumerate(self.rows(), 1):
            if window.offset < total <= window.offset + window.limit:
                ids.append(row.id)
        return Page(list(self._session.scalars(self._query.where(Decision.id.in_(ids)))), total)


def page_of_decisions(session: Session, project: Project, wanted: DecisionFilter, window: Window) -> Page[DecisionOut]:
    """List the decisions that pass the filters, newest first."""
    return _Selection(session, project, wanted).page(window).map(_shown)


def _shown(decision: Decision) -> DecisionOut:
    plain = "at", "channel", "revision", "model", "reason", "confidence", "acted", "reworded", "outcome", "contradicted"
    texts = {name: read_json(getattr(decision, name)) for name in ("predicted", "answers", "state")}
    act = decision.reason is Reason.CONFIDENT
    # Pydantic refuses a key with half a surrogate pair, which these may have.
    return DecisionOut.model_construct(
        id=decision.key,
        act=act,
        disagreement=why_disagreed(decision.reason) if decision.acted_on != act else None,
        meta=read_json(decision.meta) or {},
        **{name: getattr(decision, name) for name in plain} | texts,
    )


def slices_of(session: Session, project: Project, wanted: DecisionFilter) -> SlicesOut:
    """Count the newest decisions by the meta field in `slice`, the largest slice first."""
    every = _Selection(session, project, wanted.model_copy(update={"slice_value": None})).rows(SLICED)
    fields: Counter[str] = Counter()
    decisions: Counter[str] = Counter()
    acted: Counter[str] = Counter()
    while alike := Counter((row.meta, row.acted_on) for row in islice(every, _AT_ONCE)):
        for (text, acted_on), count in alike.items():
            meta = read_json(text) or {}
            fields.update(dict.fromkeys(meta, count))
            decisions[name := slice_name(meta.get(wanted.slice))] += count
            acted[name] += count * acted_on
    largest = decisions.most_common(_MOST_SLICES) if wanted.slice else []
    return SlicesOut(
        decisions=decisions.total(),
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
        "question": lambda qid: _has(Decision.predicted, qid, to_json(wanted.answer) + ","),
        "min_confidence": lambda least: Decision.confidence >= least,
        "below_confidence": lambda edge: Decision.confidence < edge,
        "disagreed": lambda yes: (Decision.acted.is_not(None) & (Decision.acted != acts)) == yes,
        "reworded": lambda yes: Decision.reworded == yes,
        "has_outcome": lambda yes: Decision.outcome.is_not(None) == yes,
        "contradicted": lambda yes: Decision.contradicted == yes,
    }
    return [test(value) for name, test in tests.items() if (value := getattr(wanted, name)) is not None]


def _at(day: date, clock: time) -> datetime:
    return datetime.combine(day, clock, UTC)


def _holds(column: Any, text: str) -> ColumnElement[bool]:
    """Exactly, on both databases: SQLite's LIKE ignores letter case."""
    return func.replace(func.coalesce(column, ""), text, "") != func.coalesce(column, "")


def _has(column: Any, key: str, start: str) -> ColumnElement[bool]:
    """Test the JSON text of a flat object for a member whose value starts so. A comma ends every value."""
    members = literal(",").concat(func.substr(column, 2, func.length(column) - 2)).concat(",")
    return _holds(members, f",{to_json(key)}:{start}")


def _in_slice(field: str, name: str) -> ColumnElement[bool]:
    """Test flat meta for a value whose slice has this name."""
    if name == NO_VALUE:
        return ~_has(Decision.meta, field, "") | _has(Decision.meta, field, "null,")
    values = ["" if name == EMPTY else name]
    with suppress(ValueError, RecursionError):
        values.append(read_json(name))
    spellings = [to_json(value) + "," for value in values if slice_name(value) == name]
    return or_(false(), *(_has(Decision.meta, field, written) for written in spellings))


def _may_mention(phrase: Phrase) -> ColumnElement[bool]:
    """Rule out decisions whose stored JSON has no escape that could hide the phrase, and lacks one of its words."""
    escape = "\\" if any(sign in phrase.folded for sign in '"/\\') else "\\u"

    def test(column: Any) -> ColumnElement[bool]:
        words = (func.lower(column).contains(piece, autoescape=True) for piece in phrase.pieces[:_MOST_PIECES])
        return _holds(column, escape) | and_(*words)

    return test(Decision.state) | test(Decision.meta)
