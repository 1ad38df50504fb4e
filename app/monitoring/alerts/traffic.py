"""The alerts for a channel whose traffic has shifted or stopped. Callers hold the project's lock."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import Stream
from app.core.db.tables.monitors import UNRESOLVED, Alert, AlertKind
from app.core.db.tables.projects import Project
from app.monitoring.alerts.messages import tell_of_traffic
from app.projects.webhooks.events import EventType


def shifted(session: Session, project: Project, channel: str, revision: int, reasons: list[str]) -> None:
    """Open the alert for shifted traffic and announce it, or bring the open one up to date."""
    if alert := _standing(session, project, channel, AlertKind.TRAFFIC):
        alert.revision, alert.said, alert.failures = revision, reasons, alert.failures + 1
        return
    alert = Alert(project_id=project.id, kind=AlertKind.TRAFFIC, channel=channel, revision=revision, said=reasons)
    session.add(alert)
    lines = [*reasons, "This says nothing of accuracy. An audit does."]
    tell_of_traffic(session, alert, EventType.TRAFFIC_SHIFTED, f"The traffic on {channel} has shifted", lines)


def recovered(session: Session, project: Project, channel: str, revision: int, decisions: int) -> None:
    """Resolve the alert for shifted traffic, if there is one."""
    if alert := _standing(session, project, channel, AlertKind.TRAFFIC):
        said = f"The last {decisions:,} decisions were as usual for revision {revision}."
        _resolve(session, alert, EventType.TRAFFIC_RECOVERED, f"The traffic on {channel} is as usual again", said)


def stopped(session: Session, project: Project, stream: Stream, revision: int) -> None:
    """Open the alert for a channel that has fallen silent, and announce it."""
    said = [f"No decision has come on {stream.channel} since {stream.last_at:%Y-%m-%d %H:%M} UTC."]
    alert = Alert(project_id=project.id, kind=AlertKind.STOPPED, channel=stream.channel, revision=revision, said=said)
    session.add(alert)
    lines = [*said, "Check that the service is running, and that its token can still log decisions."]
    tell_of_traffic(session, alert, EventType.TRAFFIC_STOPPED, f"The traffic on {stream.channel} has stopped", lines)


def resumed(session: Session, project: Project, stream: Stream) -> None:
    """Resolve the alert for a silent channel, if there is one. That is no recovery while its traffic is shifted."""
    if alert := _standing(session, project, stream.channel, AlertKind.STOPPED):
        title, event = f"The traffic on {stream.channel} has resumed", EventType.TRAFFIC_RECOVERED
        if _standing(session, project, stream.channel, AlertKind.TRAFFIC):
            title, event = f"{title}, and its shift is still open", EventType.ALERT_CLOSED
        _resolve(session, alert, event, title, "Decisions are coming in again.")


def given_up(session: Session, project: Project, channel: str) -> None:
    """Close the alert for a silent channel that is now judged by checks, if there is one."""
    if alert := _standing(session, project, channel, AlertKind.STOPPED):
        said = "Nothing has been logged for 90 days, so checks speak for the channel again."
        _resolve(session, alert, EventType.ALERT_CLOSED, f"{channel} is no longer logged", said)


def _resolve(session: Session, alert: Alert, event: EventType, title: str, why: str) -> None:
    alert.resolve(why)
    tell_of_traffic(session, alert, event, title, [why])


def _standing(session: Session, project: Project, channel: str, kind: AlertKind) -> Alert | None:
    return session.scalar(select(Alert).filter_by(project_id=project.id, kind=kind, channel=channel).where(UNRESOLVED))
