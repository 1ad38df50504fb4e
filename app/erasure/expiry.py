"""Keeping the text of decisions for fewer days than their figures. `Project.text_kept_from` has the rule."""

from datetime import timedelta

from pydantic import Field
from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.db.engine import among, lock
from app.db.tables.accounts import Role
from app.db.tables.audits import OPEN_AUDIT, Audit
from app.db.tables.base import now
from app.db.tables.decisions import Decision
from app.db.tables.jobs import UNENDED, Job, JobKind
from app.db.tables.projects import Project
from app.erasure import decisions
from app.jobs import service as jobs
from app.jobs.batches import give_way
from app.jobs.turns import Work
from app.kit.actors import Actor, audit
from app.kit.inputs import Body
from app.kit.races import rely_on
from app.kit.wording import count
from app.removal.purging import leave_no_trace

_RETENTION = Actor("retention", Role.EDITOR)
_EVERY = timedelta(days=1)
_AFTER_A_FAILURE = timedelta(hours=1)


class TextRetention(Body, from_attributes=True):
    text_days: int | None = Field(
        ge=0, le=36_500, description="0 never stores it, and null keeps it with the decision."
    )
    keep_meta: bool = Field(False, description="Let only the state go.")

    def in_words(self) -> str:
        what = "states" if self.keep_meta else "states and meta"
        if self.text_days is None:
            return "Decisions keep their text for as long as they are kept."
        return f"The {what} of decisions are " + (
            f"kept for {count(self.text_days, 'day')}." if self.text_days else "never stored."
        )


def set_retention(session: Session, actor: Actor, project: Project, new: TextRetention) -> None:
    lock(session, project)
    if new != TextRetention.model_validate(project):
        project.text_days, project.keep_meta, project.text_pruned_at = new.text_days, new.keep_meta, None
        audit(session, actor, "project.text_retention_changed", new.in_words(), project)


def start_due(session: Session) -> list[Job]:
    recent = Job.state.in_(UNENDED) | (Job.error.is_not(None) & (Job.finished_at > now() - _AFTER_A_FAILURE))
    busy = exists().where(Job.kind == JobKind.TEXT_RETENTION, Job.project_id == Project.id, recent)
    stale = Project.text_pruned_at.is_(None) | (Project.text_pruned_at < now() - _EVERY)
    due = select(Project.id).where(Project.text_days.is_not(None), stale, ~Project.hidden, ~busy)
    return [
        jobs.start(session, JobKind.TEXT_RETENTION, _RETENTION, project_id, "Removing the text of old decisions")
        for project_id in session.scalars(due).all()
    ]


def prune(session: Session, work: Work) -> dict[str, int]:
    """Those that wait for their labels keep their text. It follows the setting as that changes."""
    project = session.get_one(Project, work.job.project_id)
    rely_on(session, project)
    setting, kept_from = TextRetention.model_validate(project), project.text_kept_from
    if kept_from is None:
        return {"decisions": 0}
    going = {"state": None} if project.keep_meta else {"state": None, "meta": None}
    has_text = (
        Decision.state.is_not(None) if project.keep_meta else Decision.state.is_not(None) | Decision.meta.is_not(None)
    )
    for page in decisions.pages(session, project, (), Decision.at < kept_from, has_text):
        with give_way():
            lock(session, project)
            if TextRetention.model_validate(project) != setting:
                return {"decisions": work.job.done}
            drawn = session.scalars(select(Audit.drawn).where(Audit.project_id == project.id, OPEN_AUDIT))
            ids = {one.id for one in page}.difference(*drawn)
            session.connection().execute(update(Decision).where(among(Decision.id.expression, ids)).values(going))
            work.save(done=work.job.done + len(ids))
    if work.job.done:
        leave_no_trace()
    lock(session, project)
    if TextRetention.model_validate(project) == setting:
        project.text_pruned_at = now()
    return {"decisions": work.job.done}
