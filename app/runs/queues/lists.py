"""Which queues someone sees, and which of them are the most urgent."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Select, case, exists, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import OPEN_AUDIT, Audit
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import Queue, QueueItem, QueuePurpose, QueueStatus
from app.core.kit.actors import Actor
from app.runs.queues.items import open_to
from app.runs.queues.schemas import Progress
from app.runs.queues.service import progress_by_id

_DUE_AT = select(func.min(Audit.due_at)).where(Audit.queue_id == Queue.id, OPEN_AUDIT).scalar_subquery()
_FOR_A_CANDIDATE = Queue.purpose == QueuePurpose.CANDIDATE


@dataclass(frozen=True)
class QueueLine:
    """`to_label` counts the items that this person could label. Only an open audit has a `due_at`."""

    queue: Queue
    project: Project
    progress: Progress
    to_label: int
    due_at: datetime | None

    @property
    def overdue(self) -> bool:
        return self.due_at is not None and self.due_at < now()


def listed_queues(actor: Actor, project: Project | None = None, *, waiting: bool = False) -> Select[Queue]:
    """Select the queues that the caller sees, or only those `waiting` for their labels, the most urgent first.

    Audits lead, by when they are due. Then come candidates, the other open queues, and the finished ones, newest first.
    """
    urgency = case((Queue.finished_at.is_not(None), 3), (_DUE_AT.is_not(None), 0), (_FOR_A_CANDIDATE, 1), else_=2)
    query = select(Queue).join(Project, Project.id == Queue.project_id).where(~Project.hidden)
    query = query.where(Queue.project_id == project.id if project else actor.seeing(Queue.project_id))
    if waiting:
        query = query.where(exists().where(QueueItem.queue_id == Queue.id, _theirs_to_label(actor)))
    return query.order_by(urgency, _DUE_AT, Queue.id.desc())


def lines_of(session: Session, actor: Actor, queues: Sequence[Queue]) -> list[QueueLine]:
    """Gather what a list shows of each queue, in two statements."""
    progress = progress_by_id(session, queues)
    to_label = select(func.count()).where(QueueItem.queue_id == Queue.id, _theirs_to_label(actor)).scalar_subquery()
    facts = select(Queue, Project, to_label, _DUE_AT).join(Project, Project.id == Queue.project_id)
    lines = {
        queue.id: QueueLine(queue, project, progress[queue.id], theirs, due_at)
        for queue, project, theirs, due_at in session.execute(facts.where(Queue.id.in_(progress)))
    }
    return [lines[queue.id] for queue in queues if queue.id in lines]


def _theirs_to_label(actor: Actor) -> ColumnElement[bool]:
    return (Queue.status == QueueStatus.OPEN) & actor.labeling(Queue.project_id) & open_to(actor)
