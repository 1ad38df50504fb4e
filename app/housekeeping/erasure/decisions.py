"""Erasing logged decisions. Each keeps its time, answers and reason, so the daily figures and audits stand."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import ColumnElement, Row, select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.datasets import ERASED
from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import QueueItem
from app.core.jobs.turns import Work
from app.data.datasets.rows import ERASED_JSON
from app.housekeeping.erasure import runs
from app.housekeeping.erasure.schemas import Found
from app.housekeeping.erasure.targets import Target
from app.monitoring.decisions.reading import read_json, without_text
from jevboard.formats.hashes import to_json

_AT_ONCE = 2000

_Columns = Row[*tuple[Any, ...]]


def pages(
    session: Session, project: Project, columns: Sequence[Any], *which: ColumnElement[bool]
) -> Iterator[Sequence[_Columns]]:
    """Oldest first, with their `id` and `at`. No read stays open between pages."""
    query = select(Decision.id, Decision.at, *columns).where(Decision.project_id == project.id, *which)
    rest = query = query.order_by(Decision.at, Decision.id).limit(_AT_ONCE)
    while page := session.execute(rest).all():
        yield page
        last = page[-1]
        rest = query.where(Decision.at >= last.at, (Decision.at > last.at) | (Decision.id > last.id))


def matching(session: Session, project: Project, target: Target) -> Iterator[Found]:
    for _, found in _matching(session, project, target):
        for one in found:
            path = f"/projects/{project.slug}/decisions?{urlencode({'id': one.key})}"
            state, meta = read_json(one.state), read_json(one.meta) or {}
            yield Found(f"Decision {one.key}", path, state, meta, one.key)


def erase(work: Work, project: Project, target: Target) -> None:
    """Those that are erased match no longer, so beginning again counts none twice."""
    session = work.session
    for read, found in _matching(session, project, target):
        ids = {one.id for one in found}
        for decision in session.scalars(select(Decision).where(Decision.id.in_(ids))).all() if ids else ():
            _blank(decision, target)
        erase_items(session, project, ids, skip=True)
        counted = {"decisions": work.job.cursor.get("decisions", 0) + len(ids)} if ids else None
        work.save(counted, done=work.job.done + read)


def erase_items(session: Session, project: Project, ids: set[int], *, skip: bool) -> None:
    """Erase what labelers wrote about these decisions in audits. With `skip`, those that wait are skipped too."""
    audits = select(Audit.queue_id, Audit.drawn).where(Audit.project_id == project.id, Audit.queue_id.is_not(None))
    for queue_id, drawn in session.execute(audits).all() if ids else ():
        if subjects := [at for at, decision_id in enumerate(drawn) if decision_id in ids]:
            runs.erase_items(session, QueueItem.queue_id == queue_id, QueueItem.subject.in_(subjects), skip=skip)


def _matching(session: Session, project: Project, target: Target) -> Iterator[tuple[int, list[_Columns]]]:
    """How many were read, and those of them that match. The caller's id for one is searched too."""

    def matches(one: _Columns) -> bool:
        if not target.may_be_in(f"{one.state}{one.meta}{to_json(one.key)}"):
            return False
        named = not target.meta and one.key != _nameless(one.id) and target.matches(one.key, {})
        return named or target.matches(read_json(one.state), read_json(one.meta) or {})

    for page in pages(session, project, (Decision.key, Decision.state, Decision.meta)):
        yield len(page), list(filter(matches, page))


def _blank(decision: Decision, target: Target) -> None:
    decision.state = ERASED_JSON
    decision.meta = decision.meta and to_json(dict.fromkeys(read_json(decision.meta), ERASED))
    if target.mentioned_in(decision.key):
        decision.key = _nameless(decision.id)
    # What a revision has read is one of its options. The rest is as the caller wrote it.
    read, left = read_json(decision.predicted), without_text(read_json(decision.answers))
    decision.answers = to_json({qid: one if qid in read else target.scrubbed(one) for qid, one in left.items()})
    if decision.revision is None:
        decision.outcome = target.scrubbed(decision.outcome)


def _nameless(decision_id: int) -> str:
    return f"erased-{decision_id}"
