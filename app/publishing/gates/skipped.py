"""Finding the groups that people skipped, in the queues and audits that labeled a run's rows."""

import json
from collections.abc import Iterator

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.audits import Audit
from app.core.db.tables.decisions import Decision
from app.core.db.tables.queues import ItemStatus, Queue, QueueItem
from app.core.db.tables.runs import Run
from app.data.datasets.rows import in_pages
from app.runs.asking.columns import outcomes_of, with_groups
from app.runs.asking.positions import as_array
from app.runs.queues.skipped_groups import groups_by_position, spoiled_groups
from jevboard.evals.drift import labeled_states
from jevboard.evals.goals import Goal
from jevboard.evals.groups import field_of, group_name


def groups_skipped(session: Session, run: Run, goal: Goal) -> list[str]:
    """Say which of a goal's groups had over a tenth skipped, in the queues and audits that labeled the run's rows."""
    if goal.by is None or run.dataset_id is None:
        return []
    skipped = [*_in_queues(session, run, goal.by), *_in_audits(session, run, goal.by)]
    if not skipped:
        return []
    rows = with_groups(session, run, outcomes_of(session, run), goal.by)
    labeled = rows.take(np.isin(rows.state, labeled_states(rows))).grouping(goal.by).name_of_each
    return [
        f"{group} Label a new sample, or have that group always escalate."
        for group in spoiled_groups(labeled, skipped)
        if group.could_have_a_gate and group.name not in goal.gateless
    ]


def _in_queues(session: Session, run: Run, by: str) -> Iterator[str | None]:
    """Yield the group of each skipped row. A queue that drew by these groups has said so in its caveats."""
    sources = select(Queue, Run).join(Run, Run.id == Queue.run_id).where(Queue.project_id == run.project_id)
    for queue, source in session.execute(sources.where(Queue.finished_at.is_not(None))).all():
        if source.dataset_id != run.dataset_id or queue.by == by or not (skipped := _subjects(session, queue.id)):
            continue
        known = field_of(by) or by in source.questions
        if known and np.isin(_subjects(session, queue.id, ItemStatus.LABELED), as_array(run)).any():
            yield from map(groups_by_position(session, source, by).get, skipped)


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
