"""Groups that people skipped. A sample can lose under a tenth of its rows and still lose half of one language."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.audits import Audit
from app.core.db.tables.datasets import over_a_tenth
from app.core.db.tables.decisions import Decision
from app.core.db.tables.queues import ItemStatus, Queue, QueueItem
from app.core.db.tables.runs import Run
from app.core.kit.wording import count, gist
from app.data.datasets.rows import in_pages
from app.runs.asking.columns import all_outcomes_of, outcomes_of, with_groups
from app.runs.asking.positions import as_array
from jevboard.evals.drift import labeled_states
from jevboard.evals.goals import Goal
from jevboard.evals.groups import NO_GROUP, field_of, group_name
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import MIN_ROWS


def groups_skipped(session: Session, run: Run, goal: Goal) -> list[str]:
    """Say which of a goal's groups had over a tenth skipped, in the queues and audits that labeled the run's rows."""
    if goal.by is None or run.dataset_id is None:
        return []
    skipped = Counter([*_in_queues(session, run, goal.by), *_in_audits(session, run, goal.by)])
    if not skipped:
        return []
    rows = with_groups(session, run, outcomes_of(session, run), goal.by)
    labeled = Counter(_groups_of(rows.take(np.isin(rows.state, labeled_states(rows))), goal.by))
    return [
        f"Over a tenth of the group {gist(name, 60)} was skipped: {skipped[name]:,} of "
        f"{count(skipped[name] + labels, 'row')}. Label a new sample, or have that group always escalate."
        for name, labels in labeled.items()
        if name not in goal.gateless and labels >= MIN_ROWS and over_a_tenth(skipped[name], skipped[name] + labels)
    ]


def _in_queues(session: Session, run: Run, by: str) -> Iterator[str]:
    """Yield the group of each skipped row. A queue that drew by these groups has said so in its caveats."""
    sources = select(Queue, Run).join(Run, Run.id == Queue.run_id).where(Queue.project_id == run.project_id)
    for queue, source in session.execute(sources.where(Queue.finished_at.is_not(None))).all():
        if source.dataset_id != run.dataset_id or queue.by == by or not (skipped := _subjects(session, queue.id)):
            continue
        known = field_of(by) or by in source.questions
        if known and np.isin(_subjects(session, queue.id, ItemStatus.LABELED), as_array(run)).any():
            rows = with_groups(session, source, all_outcomes_of(session, source), by, keep=False)
            yield from _groups_of(rows.take(np.isin(rows.position, skipped)), by)


def _in_audits(session: Session, run: Run, by: str) -> Iterator[str | None]:
    """Yield the group of each skipped decision that is still kept."""
    audits = select(Audit, Run.selection).join(Run, Run.id == Audit.run_id).where(Audit.dataset_id == run.dataset_id)
    field, positions = field_of(by), as_array(run)
    for audit, selection in session.execute(audits.where(Audit.queue_id.is_not(None))).all():
        skipped = _subjects(session, audit.queue_id or 0) if np.isin(selection.positions, positions).any() else []
        for ids in in_pages([audit.drawn[subject] for subject in skipped]):
            texts = select(Decision.meta if field else Decision.predicted).where(among(Decision.id.expression, ids))
            yield from (group_name(json.loads(text or "{}").get(field or by)) for text in session.scalars(texts))


def _subjects(session: Session, queue_id: int, status: ItemStatus = ItemStatus.SKIPPED) -> list[int]:
    return list(session.scalars(select(QueueItem.subject).filter_by(queue_id=queue_id, status=status)))


def _groups_of(rows: Outcomes, by: str) -> list[str]:
    grouping = rows.grouping(by)
    return [grouping.names[code] for code in grouping.codes.tolist() if code != NO_GROUP]
