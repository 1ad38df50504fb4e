"""What is sent about checks, alerts and health. Every message ends with the health, and has the next step."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Alert, AlertKind, Check
from app.core.kit.lookup import project_of
from app.monitoring.alerts.health import ChannelHealth, ProjectHealth, project_health
from app.monitoring.alerts.next_step import channel_query, next_step
from app.projects.webhooks.events import EventType, emit

_OF_A_CHECK = ("status", "rule", "revision", "channels", "run_id", "monitor_id", "rows", "error", "reasons", "warnings")
_OF_A_GATE = ("name", "status", "threshold", "recorded", "accuracy", "coverage", "covered")


def tell_of_check(
    session: Session,
    check: Check,
    type: EventType,
    title: str,
    lines: list[str],
    alerts: Sequence[Alert] = (),
    *,
    unless: EventType | None = None,
    **data: Any,
) -> None:
    """Send a message about a check, and about the `alerts` that it changed. `data` goes over the check's fields."""
    health = project_health(session, project_of(session, check))
    fields = {name: getattr(check, name) for name in _OF_A_CHECK}
    fields["gates"] = [{name: gate[name] for name in _OF_A_GATE} for gate in check.gates]
    emit(
        session,
        health.project,
        type,
        title=title,
        lines=[*lines, *check.warnings, health.summary],
        path=f"/checks/{check.id}",
        data={"check_id": check.id} | fields | _of_alerts(health, alerts) | data,
        about=_subjects(check, type, alerts),
        unless=unless,
    )


def tell_of_traffic(session: Session, alert: Alert, type: EventType, title: str, lines: list[str]) -> None:
    health = project_health(session, project_of(session, alert))
    data = {"channel": alert.channel, "revision": alert.revision, "reasons": alert.reasons}
    emit(
        session,
        health.project,
        type,
        title=title,
        lines=[*lines, health.summary],
        path=f"/projects/{health.project.slug}/production{channel_query(alert.channel)}",
        data=data | _of_alerts(health, [alert]),
        about=[f"traffic {alert.channel}"],
    )


def tell_of_health(session: Session, whole: ProjectHealth, health: ChannelHealth, before: str) -> None:
    name, revision = health.channel.name, health.channel.revision.number
    data = {"channel": name, "revision": revision, "before": before, "after": health.status, "summary": health.summary}
    emit(
        session,
        whole.project,
        EventType.HEALTH_CHANGED,
        title=f"Revision {revision} on {name} went from {before} to {health.status}",
        lines=[health.summary],
        path=f"/projects/{whole.project.slug}{channel_query(name)}",
        data=data | _next_step(whole, health),
        about=[f"health {name}"],
    )


def _subjects(check: Check, type: EventType, alerts: Sequence[Alert]) -> list[str]:
    """Name what a message tells of, so that an older message about the same thing cannot arrive after it.

    A subject is never the alert itself, since the end of one alert must not arrive after the start of the next.
    A failure or a recovery replaces an inconclusive check's message, and not the other way round.
    """
    if type is EventType.CHECK_INCONCLUSIVE:
        return [f"checks {name}" for name in check.channels]
    drift = [alert.channel for alert in alerts if alert.kind == AlertKind.DRIFT]
    monitors = [f"monitor {alert.monitor_id}" for alert in alerts if alert.kind != AlertKind.DRIFT]
    return [*(f"{kind} {name}" for name in drift for kind in ("channel", "checks")), *monitors]


def _of_alerts(health: ProjectHealth, alerts: Sequence[Alert]) -> dict[str, Any]:
    """Give the fields on some alerts. A new alert has its id once the health has been read, which flushes it."""
    return {"alert_ids": [alert.id for alert in alerts], "health": health.status} | _next_step(health)


def _next_step(health: ProjectHealth, channel: ChannelHealth | None = None) -> dict[str, Any]:
    step = next_step(health, channel)
    return {"next_step": step.shown.model_dump() if step else None}
