"""Announcing a model's new version, and a channel's new status. Time alone can change that, so the worker looks."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock, transaction
from app.core.db.tables.monitors import LastHealth
from app.core.db.tables.projects import Project
from app.core.jobs.registry import Turn, reconciler
from app.monitoring.alerts import model_changes, service, traffic
from app.monitoring.alerts.health import ProjectHealth, health_of, project_health
from app.monitoring.alerts.messages import tell_of_health
from app.monitoring.alerts.pausing import failure_to_pause_for
from jevboard.evals.health_facts import HealthStatus


@reconciler
def changed_models() -> list[Turn]:
    with transaction() as session:
        model_changes.announce(session)
    return []


@reconciler
def changed_health() -> list[Turn]:
    with transaction() as session:
        for project_id in _with_news(session):
            session.rollback()  # what was read may be out of date by the time that the lock is ours
            session.expire_all()
            if project := session.get(Project, project_id):
                lock(session, project)
                service.after_move(session, project)
                _announce(session, project)
                session.commit()
    return []


def _with_news(session: Session) -> list[int]:
    """Find the ids of the projects that have something to announce. It takes no lock."""
    projects = session.scalars(select(Project).where(~Project.hidden)).all()
    last = {each.channel_id: each.status for each in session.scalars(select(LastHealth))}
    return [
        health.project.id
        for health in health_of(session, projects)
        if any(last.get(each.channel.id) != each.status for each in health.channels) or _is_unanswered(session, health)
    ]


def _announce(session: Session, project: Project) -> None:
    """Send each change of status once. A channel's first status is no change."""
    whole = project_health(session, project)
    for health in whole.channels:
        last = session.get(LastHealth, health.channel.id, populate_existing=True)
        if last is None:
            session.add(LastHealth(channel_id=health.channel.id, status=health.status))
        elif last.status != health.status:
            if not health.logged:
                traffic.given_up(session, project, health.channel.name)
            tell_of_health(session, whole, health, last.status)
            last.status = health.status


def _is_unanswered(session: Session, health: ProjectHealth) -> bool:
    """Say whether a failing channel still lacks its alert or its pause."""
    failing = (each.channel for each in health.channels if each.status == HealthStatus.FAILING)
    to_pause = any(failure_to_pause_for(session, health.project, channel) for channel in failing)
    return to_pause or bool(service.unannounced_failures(health))
