"""Pruning decisions that are older than their project keeps them. The daily figures stay."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Role
from app.core.db.tables.audits import OPEN_AUDIT, Audit
from app.core.db.tables.base import now
from app.core.db.tables.decisions import Decision
from app.core.db.tables.jobs import UNENDED, Job, JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import service as jobs
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.races import rely_on
from app.monitoring.decisions import text_index
from app.monitoring.decisions.finding import with_ids
from app.monitoring.decisions.wordings import forget_wordings

_RETENTION = Actor("retention", Role.EDITOR)
_AT_ONCE = 2000
_AFTER_A_FAILURE = timedelta(hours=1)


def start_due(session: Session) -> list[Job]:
    """Start a job for each project that has expired decisions. Whole days go at once, so that is about one a day."""
    recent = Job.state.in_(UNENDED) | (Job.error.is_not(None) & (Job.finished_at > now() - _AFTER_A_FAILURE))
    busy = exists().where(Job.kind == JobKind.RETENTION, Job.project_id == Project.id, recent)
    oldest = select(func.min(Decision.at)).where(Decision.project_id == Project.id).scalar_subquery()
    return [
        jobs.start(session, JobKind.RETENTION, _RETENTION, project.id, "Pruning old decisions")
        for project, at in session.execute(select(Project, oldest).where(~Project.hidden, ~busy)).all()
        if at and at < _kept_from(project) and session.scalar(select(exists().where(_expired(session, project))))
    ]


def prune(session: Session, work: Work) -> dict[str, int]:
    project = session.get_one(Project, work.job.project_id)
    rely_on(session, project)
    oldest = select(Decision.id, Decision.at).order_by(Decision.at).limit(_AT_ONCE)
    while going := session.execute(oldest.where(_expired(session, project))).all():
        ids = [id_ for id_, _ in going]
        session.execute(delete(Decision).where(with_ids(ids)))
        project.pruned_to = max(filter(None, (project.pruned_to, going[-1].at)))
        text_index.forget(session, ids)
        work.save(stage="pruning", done=work.job.done + len(going))
        session.refresh(project)
    forget_wordings(session, project, _kept_from(project))
    return {"decisions": work.job.done}


def count_expired(session: Session, project: Project, days: int) -> int:
    """Count the decisions that a retention of so many days would prune now."""
    expired = _expired(session, Project(id=project.id, retention_days=days))
    return session.scalar(select(func.count()).where(expired)) or 0


def _kept_from(project: Project) -> datetime:
    return (now() - timedelta(days=project.retention_days)).replace(hour=0, minute=0, second=0, microsecond=0)


def _expired(session: Session, project: Project) -> ColumnElement[bool]:
    """Select the decisions to prune. Those that an open audit has drawn stay until they are rows of a dataset."""
    drawn = session.scalars(select(Audit.drawn).where(Audit.project_id == project.id, OPEN_AUDIT))
    waiting = with_ids([id_ for ids in drawn for id_ in ids])
    return (Decision.project_id == project.id) & (Decision.at < _kept_from(project)) & ~waiting
