"""Whether what is live still holds. Any number of projects takes the same few queries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.tables.monitors import Alert, Check, Monitor
from app.db.tables.projects import Project
from app.db.tables.thresholds import Channel
from app.monitors.alerts import UNRESOLVED
from app.monitors.model_changes import Moved, moved_models
from app.thresholds.channels import PRODUCTION

Status = Literal["failing", "monitor down", "model changed", "inconclusive", "not checked", "holds"]


@dataclass(frozen=True)
class ChannelHealth:
    """`last_check` is the latest that measured the revision which the channel serves."""

    channel: Channel
    status: Status
    last_check: Check | None


@dataclass(frozen=True)
class Health:
    """`channels` has production first. `alerts` are those not resolved."""

    project: Project
    channels: list[ChannelHealth] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    moved: list[Moved] = field(default_factory=list)
    monitors: list[Monitor] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return bool(self.alerts) or any(each.status in ("failing", "model changed") for each in self.channels)


def health_of(session: Session, projects: Sequence[Project]) -> list[Health]:
    healths = {project.id: Health(project) for project in projects}
    for alert in session.scalars(select(Alert).where(Alert.project_id.in_(healths), UNRESOLVED).order_by(Alert.id)):
        healths[alert.project_id].alerts.append(alert)
    for monitor in session.scalars(select(Monitor).where(Monitor.project_id.in_(healths)).order_by(Monitor.id)):
        healths[monitor.project_id].monitors.append(monitor)
    in_order = select(Channel).order_by(Channel.name != PRODUCTION, Channel.name)
    channels = session.scalars(in_order.where(Channel.project_id.in_(healths))).all()
    for moved in moved_models(session, projects, channels):
        healths[moved.project_id].moved.append(moved)
    last_checks = _last_checks(session, channels)
    for channel in channels:
        health, last = healths[channel.project_id], last_checks.get((channel.project_id, channel.revision.number))
        health.channels.append(ChannelHealth(channel, _status(health, channel, last), last))
    return list(healths.values())


def _last_checks(session: Session, channels: Sequence[Channel]) -> dict[tuple[int, int | None], Check]:
    live = (
        Check.project_id.in_({channel.project_id for channel in channels}),
        Check.revision.in_({channel.revision.number for channel in channels}),
    )
    latest = select(func.max(Check.id)).where(*live, Check.error.is_(None)).group_by(Check.project_id, Check.revision)
    return {(c.project_id, c.revision): c for c in session.scalars(select(Check).where(Check.id.in_(latest)))}


def _status(health: Health, channel: Channel, last: Check | None) -> Status:
    alerts = [alert for alert in health.alerts if alert.channel == channel.name]
    drifting = any(alert.kind == "drift" and alert.revision == channel.revision.number for alert in alerts)
    if drifting or (last and last.status == "failed"):
        return "failing"
    if any(alert.kind == "monitor" for alert in alerts):
        return "monitor down"
    passed_on = last.answered_by if last and last.status == "ok" else []
    if any(moved.channel == channel.name and moved.after not in passed_on for moved in health.moved):
        return "model changed"
    if last is None:
        return "not checked"
    return "holds" if last.status == "ok" else "inconclusive"
