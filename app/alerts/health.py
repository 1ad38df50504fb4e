"""Whether what is live still holds. Any number of projects takes the same few queries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.alerts.model_changes import Moved, moved_models
from app.db.tables.monitors import UNRESOLVED, Alert, AlertKind, Check, Monitor
from app.db.tables.projects import Project
from app.db.tables.thresholds import PRODUCTION, Channel
from jevboard.evals.drift import CheckStatus


class HealthStatus(StrEnum):
    """The worst comes first."""

    FAILING = "failing"
    MONITOR_DOWN = "monitor down"
    MODEL_CHANGED = "model changed"
    INCONCLUSIVE = "inconclusive"
    NOT_CHECKED = "not checked"
    HOLDS = "holds"


@dataclass(frozen=True)
class ChannelHealth:
    """`last_check` is the latest that measured the revision which the channel serves."""

    channel: Channel
    status: HealthStatus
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
        return bool(self.alerts) or any(
            each.status in (HealthStatus.FAILING, HealthStatus.MODEL_CHANGED) for each in self.channels
        )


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


def _status(health: Health, channel: Channel, last: Check | None) -> HealthStatus:
    alerts = [alert for alert in health.alerts if alert.channel == channel.name]
    drifting = any(alert.kind == AlertKind.DRIFT and alert.revision == channel.revision.number for alert in alerts)
    if drifting or (last and last.status == CheckStatus.FAILED):
        return HealthStatus.FAILING
    if any(alert.kind == AlertKind.MONITOR for alert in alerts):
        return HealthStatus.MONITOR_DOWN
    passed_on = last.answered_by if last and last.status == CheckStatus.OK else []
    if any(moved.channel == channel.name and moved.after not in passed_on for moved in health.moved):
        return HealthStatus.MODEL_CHANGED
    if last is None:
        return HealthStatus.NOT_CHECKED
    return HealthStatus.HOLDS if last.status == CheckStatus.OK else HealthStatus.INCONCLUSIVE
