"""Finding decisions by filters. Every count on the Production page links to such a list."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, false, func, literal, or_, select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.decisions import DailyTraffic, Decision
from app.core.db.tables.projects import Project
from app.core.kit.errors import Refusal
from app.core.kit.matching import Phrase, holds
from app.core.kit.paging import Page, Window
from app.monitoring.decisions import text_index
from app.monitoring.decisions.causes import why_disagreed
from app.monitoring.decisions.reading import read_json
from app.monitoring.decisions.schemas import Days, DecisionFilter, DecisionOut, DecisionPage
from app.monitoring.decisions.tallies import MOST_OPTIONS
from jevboard.evals.applying import Reason
from jevboard.evals.slices import EMPTY, NO_VALUE, slice_name
from jevboard.formats.hashes import to_json

COUNTED = 1000
AT_ONCE = 200
_KEYS_OF_A_DAY = {"start", "to", "channel", "revision", "model"}
_COUNTED_BY_DAY: list[set[str]] = [set(), {"act"}, {"reason"}, {"question", "answer"}]  # besides those keys
_NOT_A_PLAIN_VALUE = ("(", "[", "{", '"')  # how the name of a slice starts, if it is not the text of its value
_HAS_NESTED_META = Decision.meta.like("_%{%")

Found = Row[*tuple[Any, ...]]


class Matching:
    """The decisions that pass some filters, newest first.

    SQL narrows them down. It cannot read text as a reader does, or tell a meta field from a nested one of the same
    name, so for those filters each candidate is then confirmed here.
    """

    def __init__(self, session: Session, project: Project, wanted: DecisionFilter) -> None:
        self._session, self._phrase = session, Phrase(wanted.text or "")
        conditions, indexed = _conditions(wanted), self._phrase
        self._tests: list[Callable[[Found], bool]] = []
        if self._phrase.folded:
            conditions.append(self._phrase.may_be_in_columns(Decision.state, Decision.meta))
            self._tests.append(lambda row: self._phrase.is_in(read_json(row.state), read_json(row.meta)))
        if (name := wanted.slice_value) is not None:
            field = wanted.slice or ""
            conditions.append(_in_slice(field, name) | _HAS_NESTED_META)
            slice_of = lru_cache(AT_ONCE)(lambda meta: slice_name((read_json(meta) or {}).get(field)))
            self._tests.append(lambda row: slice_of(row.meta) == name)
            if not indexed.folded and not name.startswith(_NOT_A_PLAIN_VALUE):
                indexed = Phrase(name)
        own = Decision.project_id == project.id
        if indexed.folded and wanted.id is None:
            about = sum(day.decisions for day in _days_of(session, project, wanted, DailyTraffic.decisions))
            own = text_index.narrowed(session, [project.id], indexed, about)
        self.query: Select[Decision] = (
            select(Decision).where(own, *conditions).order_by(Decision.at.desc(), Decision.id.desc())
        )

    def rows(self, *columns: Any, most: int | None = None) -> Iterator[Found]:
        """Yield the `id`, `meta` and these columns of each decision, holding only a few in memory.

        Where text is searched for, its `state` comes last, unless it is one of the columns.
        """
        searched = bool(self._phrase.folded) and not any(column is Decision.state for column in columns)
        query = self.query.with_only_columns(Decision.id, Decision.meta, *columns, *[Decision.state] * searched)
        query = query.limit(None if self._tests else most).execution_options(yield_per=AT_ONCE)
        with self._session.connection().execute(query) as found:
            passing = (row for row in found if all(test(row) for test in self._tests)) if self._tests else found
            yield from islice(passing, most)

    def page(self, window: Window, most: int | None) -> Page[Decision]:
        """Read a page of the decisions, and count up to `most` of them."""
        if not self._tests:
            counted = self.query.with_only_columns(Decision.id).order_by(None).limit(most).subquery()
            total = self._session.scalar(select(func.count()).select_from(counted)) or 0
            return _page_of(self._session, self.query, window, total)
        total, ids = 0, []
        for total, row in enumerate(self.rows(most=most), 1):
            if window.offset < total <= window.offset + window.limit:
                ids.append(row.id)
        shown = select(Decision).where(Decision.id.in_(ids)).order_by(Decision.at.desc(), Decision.id.desc())
        return Page(list(self._session.scalars(shown)), total)


def with_ids(ids: Collection[int]) -> ColumnElement[bool]:
    """Select the decisions that have these ids, however many."""
    return among(Decision.id.expression, ids)


def made_in(days: Days) -> list[ColumnElement[bool]]:
    """Select the decisions that were made in these days."""
    first, last = days.first_at, days.last_at
    return ([Decision.at >= first] if first else []) + ([Decision.at <= last] if last else [])


def counted_in(days: Days) -> ColumnElement[bool]:
    """Select the daily counts of these days."""
    return DailyTraffic.day.between(days.start or date.min, days.to or date.max)


def page_of_decisions(session: Session, project: Project, wanted: DecisionFilter, window: Window) -> DecisionPage:
    """List the decisions that pass the filters, newest first.

    The daily counts give the total where they can. Otherwise counting stops at the next thousand after the page.
    """
    selection, most = Matching(session, project, wanted), None
    if (by_day := _daily_counts(session, project, wanted)) is not None:
        page = _page_by_days(session, project, selection.query, window, by_day)
    else:
        most = None if wanted.count_all else ((window.offset + window.limit) // COUNTED + 1) * COUNTED
        page = selection.page(window, most and most + 1)
    total = min(page.total, most or page.total)
    return DecisionPage.model_construct(items=list(map(_shown, page.items)), total=total, more=total < page.total)


def _page_of(session: Session, query: Select[Decision], window: Window, total: int) -> Page[Decision]:
    """Read a page of `total` decisions. Asking for no more than there are ends the search at the last of them."""
    size = min(window.limit, total - window.offset)
    return Page(list(session.scalars(query.limit(size).offset(window.offset))) if size > 0 else [], total)


def _page_by_days(
    session: Session, project: Project, query: Select[Decision], window: Window, by_day: Counter[date]
) -> Page[Decision]:
    """Read a page of the decisions, of which each day that has not been pruned has as many as `by_day` says."""
    total = by_day.total()
    if project.pruned_to:
        left = query.with_only_columns(func.count()).order_by(None)
        total += session.scalar(left.where(*made_in(Days(to=project.pruned_to.date())))) or 0
    if by_day:
        query = query.where(*made_in(Days(to=max(by_day))))
    return _page_of(session, query, window, total)


def _daily_counts(session: Session, project: Project, wanted: DecisionFilter) -> Counter[date] | None:
    """Count the decisions that pass the filters on each day that has any, or give None if the days cannot tell."""
    others = {name for name, value in wanted if value is not None} - _KEYS_OF_A_DAY - {"slice", "count_all"}
    if others not in _COUNTED_BY_DAY or wanted.model == "":
        return None
    by_day: Counter[date] = Counter()
    for day in _days_of(
        session,
        project,
        wanted,
        DailyTraffic.decisions,
        DailyTraffic.acted,
        *[DailyTraffic.counts] * bool(others - {"act"}),
    ):
        if wanted.question is not None:
            if len(names := day.counts["options"].get(wanted.question, {})) >= MOST_OPTIONS:
                return None
            by_day[day.day] += names.get(wanted.answer, 0)
        elif wanted.reason is not None:
            by_day[day.day] += day.counts["reasons"].get(wanted.reason, 0)
        else:
            by_day[day.day] += {None: day.decisions, True: day.acted, False: day.decisions - day.acted}[wanted.act]
    return +by_day


def _days_of(session: Session, project: Project, wanted: DecisionFilter, *columns: Any) -> Sequence[Found]:
    """Read the daily counts within the filters, leaving out each day that has lost decisions to pruning."""
    keys = {"channel": wanted.channel, "revision": wanted.revision}
    keys["model"] = "" if wanted.model == NO_VALUE else wanted.model
    query = select(DailyTraffic.day, *columns).where(counted_in(wanted))
    query = query.filter_by(project_id=project.id, **{name: key for name, key in keys.items() if key is not None})
    return session.execute(
        query.where(DailyTraffic.day > project.pruned_to.date()) if project.pruned_to else query
    ).all()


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


def _conditions(wanted: DecisionFilter) -> list[ColumnElement[bool]]:
    if (wanted.question is None) != (wanted.answer is None):
        raise Refusal("Give question and answer together.")
    acts = Decision.reason == Reason.CONFIDENT
    tests: dict[str, Any] = {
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
    given = [test(value) for name, test in tests.items() if (value := getattr(wanted, name)) is not None]
    return made_in(wanted) + given


def _has(column: Any, key: str, start: str) -> ColumnElement[bool]:
    """Test the JSON text of a flat object for a member whose value starts so. A comma ends every value."""
    members = literal(",").concat(func.substr(column, 2, func.length(column) - 2)).concat(",")
    return holds(members, f",{to_json(key)}:{start}")


def _in_slice(field: str, name: str) -> ColumnElement[bool]:
    """Test flat meta for a value whose slice has this name."""
    if name == NO_VALUE:
        return ~_has(Decision.meta, field, "") | _has(Decision.meta, field, "null,")
    values = ["" if name == EMPTY else name]
    with suppress(ValueError, RecursionError):
        values.append(read_json(name))
    spellings = [to_json(value) + "," for value in values if slice_name(value) == name]
    return or_(false(), *(_has(Decision.meta, field, written) for written in spellings))
