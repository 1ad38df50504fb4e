"""The alert for a channel whose traffic has shifted. Callers hold the project's lock."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.alerts.messages import tell_of_traffic
from app.db.tables.base import now
from app.db.tables.monitors import UNRESOLVED, Alert, AlertKind
from app.db.tables.projects import Project
from app.webhooks.events import EventType


def shifted(session: Session, project: Project, channel: str, revision: int, reasons: list[str]) -> None:
    """Only the first time in a row is announced."""
    if alert := _standing(session, project, channel):
        alert.revision, alert.said, alert.failures = revision, reasons, alert.failures + 1
        return
    alert = Alert(project_id=project.id, kind=AlertKind.TRAFFIC, channel=channel, revision=revision, said=reasons)
    session.add(alert)
    lines = [*reasons, "This says nothing of accuracy. An audit does."]
    tell_of_traffic(session, project, alert, EventType.TRAFFIC_SHIFTED, f"The traffic on {channel} has shifted", lines)


def recovered(session: Session, project: Project, channel: str, revision: int, decisions: int) -> bool:
    """Whether there was an alert to end."""
    if alert := _standing(session, project, channel):
        said = f"The last {decisions:,} decisions were like the rows that revision {revision} was measured on."
        alert.resolved_at, alert.resolution = now(), said
        title = f"The traffic on {channel} is as usual again"
        tell_of_traffic(session, project, alert, EventType.TRAFFIC_RECOVERED, title, [said])
    return alert is not None


def _standing(session: Session, project: Project, channel: str) -> Alert | None:
    query = select(Alert).filter_by(project_id=project.id, kind=AlertKind.TRAFFIC, channel=channel)
    return session.scalar(query.where(UNRESOLVED))
