"""Erasing logged decisions. Each keeps its time, answers and reason, so the daily figures and audits stand."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import ColumnElement, Row, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.datasets import ERASED
from app.core.db.tables.decisions import DailyTraffic, Decision
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import QueueItem
from app.core.jobs.turns import Work
from app.data.datasets.rows import ERASED_JSON
from app.housekeeping.erasure import runs
from app.housekeeping.erasure.schemas import Found
from app.housekeeping.erasure.targets import Target
from app.monitoring.decisions import text_index
from app.monitoring.decisions.reading import read_json, without_text
from jevboard.formats.hashes import to_json

_AT_ONCE = 2000
_TEXTS = Decision.key, Decision.state, Decision.meta

_Columns = Row[*tuple[Any, ...]]


def pages(
    session: Session, project: Project, columns: Sequence[Any], *which: ColumnElement[bool]
) -> Iterator[Sequence[_Columns]]:
    """Yield pages of decisions, oldest first, with their `id` and `at`. No read stays open between pages."""
    query = select(Decision.id, Decision.at, *columns).where(Decision.project_id == project.id, *which)
    rest = query = query.order_by(Decision.at, Decision.id).limit(_AT_ONCE)
    while page := session.execute(rest).all():
        yield page
        last = page[-1]
        rest = query.where(Decision.at >= last.at, (Decision.at > last.at) | (Decision.id > last.id))


def matching(session: Session, project_ids: Collection[int], target: Target) -> Iterator[_Columns]:
    """Yield the `project_id`, `key`, `state` and `meta` of these projects' decisions that match, by the text index."""
    about = (
        session.scalar(select(func.sum(DailyTraffic.decisions)).where(DailyTraffic.project_id.in_(project_ids))) or 0
    )
    query = select(Decision.id, Decision.project_id, *_TEXTS)
    query = query.where(text_index.narrowed(session, project_ids, target.longest, int(about)))
    with session.connection().execute(query.execution_options(yield_per=_AT_ONCE // 10)) as candidates:
        yield from (one for one in candidates if _matches(one, target))


def found_in(session: Session, project: Project, target: Target) -> Iterator[Found]:
    for one in matching(session, [project.id], target):
        path = f"/projects/{project.slug}/decisions?{urlencode({'id': one.key})}"
        yield Found(f"Decision {one.key}", path, read_json(one.state), read_json(one.meta) or {}, one.key)


def erase(work: Work, project: Project, target: Target) -> None:
    """Erase a project's decisions that match. Every one is read, so that nothing rests on an index.

    A decision that is erased matches no longer, so beginning again counts none twice.
    """
    session = work.session
    for page in pages(session, project, _TEXTS):
        ids = {one.id for one in page if _matches(one, target)}
        for decision in session.scalars(select(Decision).where(Decision.id.in_(ids))).all() if ids else ():
            _blank(decision, target)
        erase_items(session, project, ids, skip=True)
        text_index.forget(session, ids)
        counted = {"decisions": work.job.cursor.get("decisions", 0) + len(ids)} if ids else None
        work.save(counted, done=work.job.done + len(page))


def erase_items(session: Session, project: Project, ids: set[int], *, skip: bool) -> None:
    """Erase what labelers wrote about these decisions in audits. With `skip`, those that wait are skipped too."""
    audits = select(Audit.queue_id, Audit.drawn).where(Audit.project_id == project.id, Audit.queue_id.is_not(None))
    for queue_id, drawn in session.execute(audits).all() if ids else ():
        if subjects := [at for at, decision_id in enumerate(drawn) if decision_id in ids]:
            runs.erase_items(session, QueueItem.queue_id == queue_id, QueueItem.subject.in_(subjects), skip=skip)


def bare_answers(decision: Decision | _Columns) -> dict[str, Any]:
    """Give a decision's answers without what its caller added to them, which may quote the text."""
    return without_text(read_json(decision.answers), read_json(decision.predicted) if decision.revision else None)


def _matches(decision: _Columns, target: Target) -> bool:
    """Say whether a decision is to be erased. The caller's id for it is searched too."""
    id_, *_, key, state, meta = decision
    if not target.may_be_in(f"{state}{meta}{to_json(key)}"):
        return False
    named = not target.meta and key != _nameless(id_) and target.matches(key, {})
    return named or target.matches(read_json(state), read_json(meta) or {})


def _blank(decision: Decision, target: Target) -> None:
    decision.state = ERASED_JSON
    decision.meta = decision.meta and to_json(dict.fromkeys(read_json(decision.meta), ERASED))
    if target.mentioned_in(decision.key):
        decision.key = _nameless(decision.id)
    answers = bare_answers(decision)
    if decision.revision is None:  # so nothing has checked that its answers and its outcome are options
        answers, decision.outcome = target.scrubbed(answers), target.scrubbed(decision.outcome)
    decision.answers = to_json(answers)


def _nameless(decision_id: int) -> str:
    return f"erased-{decision_id}"
