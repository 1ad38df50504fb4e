"""Audits in the background: drawn on their plan, and finished where outcomes did all the labeling."""

import logging

from sqlalchemy import Select, exists, select, update
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.accounts import Role
from app.core.db.tables.audits import OPEN_AUDIT, Audit, AuditPlan
from app.core.db.tables.base import now
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.queues import QueueItem
from app.core.jobs.registry import GAVE_UP, Turn, reconciler, task
from app.core.jobs.turns import handler
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.schedules import next_tick
from app.monitoring.audits import cases, finishing, service
from app.monitoring.audits.schemas import NewAudit
from app.monitoring.decisions.outcomes import BY_OUTCOME
from app.projects.webhooks.events import EventType, emit

log = logging.getLogger(__name__)

_ADVANCE = "audits.tend"
_PLAN = Actor("audit plan", Role.EDITOR)

handler(JobKind.DECISION_COPY)(cases.copy_decisions)


@reconciler
def projects_with_audit_work() -> list[Turn]:
    due = _due().with_only_columns(AuditPlan.project_id), _filled().with_only_columns(Audit.project_id)
    with transaction() as session:
        projects = {each for query in due for each in session.scalars(query)}
    return [Turn(_ADVANCE, each, f"audits:{each}") for each in sorted(projects)]


def give_up(project_id: int) -> None:
    """Skip the draws that are due, with an alert, and leave the filled audits to a person."""
    with transaction() as session:
        for plan in session.scalars(_due().filter_by(project_id=project_id)).all():
            _skip_draw(session, plan, GAVE_UP)
        for audit in session.scalars(_filled().filter_by(project_id=project_id)).all():
            audit.planned = False


@task(_ADVANCE, give_up)
def advance_audits(project_id: int) -> None:
    """Draw the project's audits that are due, and finish those that outcomes have filled.

    Each step has its own transaction, and one that fails is recorded so that it is not tried again every few seconds.
    """
    with transaction() as session:
        due = session.scalars(_due().with_only_columns(AuditPlan.id).filter_by(project_id=project_id)).all()
    for plan_id in due:
        _draw(plan_id)
    with transaction() as session:
        filled = session.scalars(_filled().with_only_columns(Audit.id).filter_by(project_id=project_id)).all()
    for audit_id in filled:
        _finish_filled(audit_id)


def _draw(plan_id: int) -> None:
    try:
        with transaction() as session:
            if plan := session.scalar(_due().where(AuditPlan.id == plan_id)):
                wanted = NewAudit.model_validate(plan, from_attributes=True)
                service.draw(session, _PLAN, project_of(session, plan), wanted, planned=True)
                plan.next_at = next_tick(plan.cron, plan.timezone, now())
        return
    except service.TooLittleTraffic:
        problem = None
    except Conflict as why:
        problem = why.detail
    except Exception as error:
        log.exception("Audit plan %d could not draw.", plan_id)
        problem = f"The draw stopped with an unexpected error ({type(error).__name__}). The server's log has the rest."
    with transaction() as session:
        if plan := session.get(AuditPlan, plan_id):
            _skip_draw(session, plan, problem)


def _skip_draw(session: Session, plan: AuditPlan, problem: str | None) -> None:
    """Move a plan on to its next date, and announce its problem if that is new."""
    plan.next_at = next_tick(plan.cron, plan.timezone, now())
    if not problem or problem == plan.problem:
        return
    plan.problem, project = problem, project_of(session, plan)
    emit(
        session,
        project,
        EventType.AUDIT_FAILED,
        title=f"The audit plan of {plan.channel} could not draw",
        lines=[f"{plan.problem} The plan tries again on its next date."],
        path=f"/projects/{project.slug}/audits",
        data={"channel": plan.channel, "problem": plan.problem},
    )


def _finish_filled(audit_id: int) -> None:
    try:
        with transaction() as session:
            if (audit := session.scalar(_filled().where(Audit.id == audit_id))) and audit.queue:
                finishing.finish(session, _PLAN, audit.queue)
    except Exception:
        log.exception("Audit %d could not be finished, and is left to a person.", audit_id)
        with transaction() as session:
            session.execute(update(Audit).filter_by(id=audit_id).values(planned=False))


def _due() -> Select[AuditPlan]:
    return select(AuditPlan).where(AuditPlan.next_at <= now())


def _filled() -> Select[Audit]:
    by_people = exists().where(QueueItem.queue_id == Audit.queue_id, QueueItem.first_by.is_distinct_from(BY_OUTCOME))
    return select(Audit).where(OPEN_AUDIT, Audit.planned, ~by_people).order_by(Audit.id)
