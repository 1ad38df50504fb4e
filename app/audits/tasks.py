"""Audits in the background: drawn on their plan, finished where outcomes did all the labeling, kept to their labels."""

import logging

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session

from app.audits import finishing, service
from app.audits.schemas import NewAudit
from app.datasets.corrections import touched_since
from app.datasets.rows import find_version
from app.db.engine import lock, transaction
from app.db.tables.accounts import Role
from app.db.tables.audits import OPEN_AUDIT, Audit, AuditPlan
from app.db.tables.base import now
from app.db.tables.datasets import Dataset
from app.db.tables.projects import Project
from app.db.tables.queues import QueueItem
from app.db.tables.runs import Run
from app.decisions.outcomes import REPORTED
from app.jobs.registry import Turn, reconciler, task
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.monitors.schedules import next_tick
from app.runs.columns import outcomes_under
from app.thresholds.channels import find_revision

log = logging.getLogger(__name__)

_TEND = "audits.tend"
_PLAN = Actor("audit plan", Role.EDITOR)


@reconciler
def projects_to_tend() -> list[Turn]:
    due = (
        _due().with_only_columns(AuditPlan.project_id),
        *(q.with_only_columns(Audit.project_id) for q in (_filled(), _outdated())),
    )
    with transaction() as session:
        projects = {each for query in due for each in session.scalars(query)}
    return [Turn(_TEND, each, f"audits:{each}", timeout=600) for each in sorted(projects)]


@task(_TEND)
def tend(project_id: int) -> None:
    with transaction() as session:
        if (project := session.get(Project, project_id)) is None:
            return
        lock(session, project)
        for plan in session.scalars(_due().where(AuditPlan.project_id == project_id)).all():
            plan.next_at = next_tick(plan.cron, plan.timezone, now())
            try:
                service.draw(session, _PLAN, project, NewAudit(size=plan.size, channel=plan.channel), planned=True)
            except Conflict as why:
                log.info("No audit of %s was drawn: %s", project.slug, why.detail)
        for audit in session.scalars(_filled().where(Audit.project_id == project_id)).all():
            assert audit.queue
            try:
                finishing.finish(session, _PLAN, audit.queue)
            except Conflict:
                audit.planned = False  # it is left to a person
        for audit in session.scalars(_outdated().where(Audit.project_id == project_id)).all():
            _follow_labels(session, project, audit)


def _due() -> Select[AuditPlan]:
    return select(AuditPlan).where(AuditPlan.next_at <= now())


def _filled() -> Select[Audit]:
    by_people = exists().where(QueueItem.queue_id == Audit.queue_id, QueueItem.first_by.is_distinct_from(REPORTED))
    return select(Audit).where(OPEN_AUDIT, Audit.planned, ~by_people).order_by(Audit.id)


def _outdated() -> Select[Audit]:
    return select(Audit).join(Dataset, Dataset.id == Audit.dataset_id).where(Dataset.version > Audit.version)


def _follow_labels(session: Session, project: Project, audit: Audit) -> None:
    latest, positions = (
        find_version(session, session.get_one(Dataset, audit.dataset_id)),
        [row[0] for row in audit.rows],
    )
    if audit.run_id and touched_since(session, latest, audit.version, positions):
        outcomes = outcomes_under(session, session.get_one(Run, audit.run_id), latest, positions)
        right = {
            number: finishing.rightness(outcomes, find_revision(session, project, number).document)
            for number in {row[1] for row in audit.rows}
        }
        audit.rows = [
            [at, number, day, None if was is None else right[number][at]]
            for at, number, day, was in audit.rows
            if at in right[number] or (was is None and at not in latest.holes)
        ]
    audit.version = latest.number
