"""Saying when a channel's health has another status. Time alone can change it, so a reconciler looks."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.monitors import LastHealth
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION
from app.monitoring.alerts import service, traffic
from app.monitoring.alerts.health import ChannelHealth, ProjectHealth, health_of
from app.monitoring.alerts.messages import next_step_field
from app.monitoring.alerts.pausing import failure_to_pause_for
from app.projects.webhooks.events import EventType, emit
from jevboard.evals.health_facts import HealthStatus


def announce_all(session: Session) -> None:
    projects = session.scalars(select(Project).where(~Project.hidden)).all()
    last = {each.channel_id: each.status for each in session.scalars(select(LastHealth))}
    changed = [
        health.project.id
        for health in health_of(session, projects)
        if any(last.get(each.channel.id) != each.status for each in health.channels) or _is_unanswered(session, health)
    ]
    for project_id in changed:
        session.rollback()  # what was read above may be out of date by the time that the lock is ours
        session.expire_all()
        if project := session.get(Project, project_id):
            lock(session, project)
            service.after_move(session, project)
            announce(session, project)
            session.commit()


def announce(session: Session, project: Project) -> None:
    """Send each change of status once. A channel's first is no change. The caller holds the project's lock."""
    (whole,) = health_of(session, [project])
    for health in whole.channels:
        last = session.get(LastHealth, health.channel.id, populate_existing=True)
        if last is None:
            session.add(LastHealth(channel_id=health.channel.id, status=health.status))
        elif last.status != health.status:
            if not health.logged:
                traffic.given_up(session, project, health.channel.name)
            _tell(session, whole, health, last.status)
            last.status = health.status


def _is_unanswered(session: Session, health: ProjectHealth) -> bool:
    """Say whether a failing channel still lacks its alert or its pause."""
    failing = (each.channel for each in health.channels if each.status == HealthStatus.FAILING)
    to_pause = any(failure_to_pause_for(session, health.project, channel) for channel in failing)
    return to_pause or bool(service.unannounced_failures(health))


def _tell(session: Session, whole: ProjectHealth, health: ChannelHealth, before: str) -> None:
    project, name, revision = whole.project, health.channel.name, health.channel.revision.number
    emit(
        session,
        project,
        EventType.HEALTH_CHANGED,
        title=f"Revision {revision} on {name} went from {before} to {health.status}",
        lines=[health.summary],
        path=f"/projects/{project.slug}" + f"?channel={name}" * (name != PRODUCTION),
        data={
            "channel": name,
            "revision": revision,
            "before": before,
            "after": health.status,
            "summary": health.summary,
            **next_step_field(whole, health),
        },
        about=[f"health {name}"],
    )
