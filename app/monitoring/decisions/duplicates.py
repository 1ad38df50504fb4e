"""Telling a decision that is sent again from another decision under the same id, such as a ticket's second message.

A decision is compared with the stored ones themselves. No hash of a state is kept, since it could confirm erased text.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, func, literal, select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from app.data.datasets.rows import ERASED_JSON
from app.monitoring.decisions.reading import Logged, without_text
from app.monitoring.decisions.schemas import MOST_UNDER_ONE_ID
from jevboard.formats.hashes import pairing_hash

CROWDED = f"{MOST_UNDER_ONE_ID:,} other decisions have this id. Give each ticket, or each decision, an id of its own."
BareAnswers = Callable[[int], dict[str, Any]]  # what is left of a decision's answers once its text is gone, by index


def under_keys(project: Project, keys: Collection[str]) -> ColumnElement[bool]:
    """Select a project's decisions that have one of these callers' ids."""
    # Shown the id of a project that is newer than its statistics, Postgres would read all of that project's decisions.
    own = Decision.project_id == select(literal(project.id)).scalar_subquery()
    return own & among(Decision.key.expression, keys)


def sift(
    session: Session, project: Project, batch: Mapping[int, Logged], bare: BareAnswers
) -> tuple[set[int], set[int]]:
    """Give the indexes of the decisions that are here already, and of the new ones whose id is used too often.

    The caller holds the project's lock.
    """
    sent = Counter([each.key for each in batch.values()])
    counted = select(Decision.key, func.count()).where(under_keys(project, sent)).group_by(Decision.key)
    stored = dict(session.connection().execute(counted).all())
    by_key: defaultdict[str, list[int]] = defaultdict(list)
    for index, each in batch.items():
        if each.key in stored or sent[each.key] > 1:
            by_key[each.key].append(index)
    resent = {index for same in by_key.values() if len(same) > 1 for index in _repeats(batch, same)}
    if stored:
        resent.update(_stored_already(session, project, batch, by_key, bare))
    crowded: set[int] = set()
    for key, same in by_key.items():
        room = max(0, MOST_UNDER_ONE_ID - stored.get(key, 0))
        crowded.update([index for index in same if index not in resent][room:])
    return resent, crowded


def _stored_already(
    session: Session, project: Project, batch: Mapping[int, Logged], by_key: Mapping[str, list[int]], bare: BareAnswers
) -> Iterator[int]:
    """Yield the index of each decision that has the id, channel, answers and state of a stored one."""

    @cache
    def by_answers(key: str) -> dict[tuple[str, str], list[int]]:
        found = defaultdict(list)
        for index in by_key[key]:
            for identity in {_identity(batch[index].answers), _identity(bare(index))}:
                found[batch[index].channel, identity].append(index)
        return found

    query = select(Decision.key, Decision.channel, Decision.answers, Decision.state, Decision.at)
    query = query.where(under_keys(project, by_key)).execution_options(yield_per=100)
    for key, channel, answers, state, at in session.connection().execute(query):
        alike, first = by_key[key], batch[by_key[key][0]]
        if len(alike) > 1 or (first.channel, first.answers_json) != (channel, answers):
            alike = by_answers(key).get((channel, _identity(json.loads(answers))), [])
        yield from (index for index in alike if _has_state(batch[index], state, at))


def _repeats(batch: Mapping[int, Logged], same: list[int]) -> set[int]:
    """Find those of the decisions under one id that repeat an earlier one of them."""
    first: dict[tuple[str, ...], int] = {}
    for index in same:
        each = batch[index]
        first.setdefault((each.channel, _identity(each.answers), _state_identity(each.state)), index)
    return set(same).difference(first.values())


def _has_state(sent: Logged, state: str | None, at: datetime) -> bool:
    """Say whether a stored decision's state is the sent one. Once its text is gone, the sender's time tells instead."""
    if sent.state == state:
        return True
    if state in (None, ERASED_JSON):
        return not sent.is_dated or sent.at == at
    return _state_identity(sent.state) == _state_identity(state)


def _identity(answers: dict[str, Any]) -> str:
    """Identify answers by Jev's own fields, in whatever order their keys came."""
    return pairing_hash(without_text(answers))


def _state_identity(state: str | None) -> str:
    return pairing_hash(json.loads(state or "null"))
