"""Whether what is live still holds. Every page, badge and message takes it from `health_of`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select, true
from sqlalchemy.orm import Session, aliased

from app.alerts.evidence import UNANSWERED
from app.alerts.model_changes import Moved, moved_models
from app.db.tables.audits import OPEN_AUDIT, Audit
from app.db.tables.base import now
from app.db.tables.monitors import UNRESOLVED, Alert, AlertKind, Check, Monitor
from app.db.tables.projects import Project
from app.db.tables.thresholds import PRODUCTION, Channel
from app.db.tables.webhooks import Webhook
from app.webhooks.service import failing_webhooks
from jevboard.evals.drift import CheckStatus

_OVERDUE = timedelta(days=1)


class HealthStatus(StrEnum):
    """The worst comes first."""

    FAILING = "failing"
    MONITOR_DOWN = "monitor down"
    MODEL_CHANGED = "model changed"
    TRAFFIC_SHIFTED = "traffic shifted"
    AUDIT_OVERDUE = "audit overdue"
    INCONCLUSIVE = "inconclusive"
    NOT_CHECKED = "not checked"
    HOLDS = "holds"
    NOTHING_LIVE = "nothing live"


TROUBLE = tuple(HealthStatus)[: list(HealthStatus).index(HealthStatus.INCONCLUSIVE)]
_SUMMARIES = {
    HealthStatus.FAILING: "Revision {} on {} is failing.",
    HealthStatus.MONITOR_DOWN: "A monitor is not running, so it is not known whether revision {} on {} holds.",
    HealthStatus.MODEL_CHANGED: "The model changed, and revision {} on {} has not passed a check on the new version.",
    HealthStatus.TRAFFIC_SHIFTED: "The traffic is not like the rows that revision {} on {} was measured on.",
    HealthStatus.AUDIT_OVERDUE: "An audit is overdue, so it is not known whether revision {} on {} still holds.",
    HealthStatus.INCONCLUSIVE: "The checks so far cannot tell whether revision {} on {} holds.",
    HealthStatus.NOT_CHECKED: "Revision {} on {} has not been checked yet.",
    HealthStatus.HOLDS: "Revision {} on {} holds.",
}


@dataclass(frozen=True)
class ChannelHealth:
    """`check` is the one that decides the status. `last_check` is the latest of the revision, which may be another."""

    channel: Channel
    status: HealthStatus
    check: Check | None
    last_check: Check | None

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.status].format(self.channel.revision.number, self.channel.name)


@dataclass(frozen=True)
class ProjectHealth:
    """`channels` has production first. `alerts` are unresolved, and `overdue` audits were still open at the next."""

    project: Project
    channels: list[ChannelHealth] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    moved: list[Moved] = field(default_factory=list)
    monitors: list[Monitor] = field(default_factory=list)
    failing_webhooks: list[Webhook] = field(default_factory=list)
    overdue: list[Audit] = field(default_factory=list)

    @property
    def deciding(self) -> ChannelHealth | None:
        """The channel in the worst trouble, or else the first."""
        troubled = (each for status in TROUBLE for each in self.channels if each.status == status)
        return next(troubled, self.channels[0] if self.channels else None)

    @property
    def status(self) -> HealthStatus:
        return self.deciding.status if self.deciding else HealthStatus.NOTHING_LIVE

    @property
    def summary(self) -> str:
        return self.deciding.summary if self.deciding else "Nothing is published."

    @property
    def needs_attention(self) -> bool:
        return bool(self.alerts or self.failing_webhooks) or self.status in TROUBLE

    def of_channel(self, name: str) -> ChannelHealth | None:
        return next((each for each in self.channels if each.channel.name == name), None)


def health_of(session: Session, projects: Sequence[Project]) -> list[ProjectHealth]:
    """Any number of projects takes the same few queries."""
    healths = {project.id: ProjectHealth(project) for project in projects}
    for alert in session.scalars(select(Alert).where(Alert.project_id.in_(healths), UNRESOLVED).order_by(Alert.id)):
        healths[alert.project_id].alerts.append(alert)
    for monitor in session.scalars(select(Monitor).where(Monitor.project_id.in_(healths)).order_by(Monitor.id)):
        healths[monitor.project_id].monitors.append(monitor)
    for webhook in session.scalars(failing_webhooks().where(Webhook.project_id.in_(healths))):
        healths[webhook.project_id].failing_webhooks.append(webhook)
    later = aliased(Audit)
    drawn_since = exists().where(
        later.project_id == Audit.project_id, later.channel == Audit.channel, later.id > Audit.id
    )
    for audit in session.scalars(
        select(Audit).where(Audit.project_id.in_(healths), OPEN_AUDIT, drawn_since).order_by(Audit.id)
    ):
        healths[audit.project_id].overdue.append(audit)
    in_order = select(Channel).order_by(Channel.name != PRODUCTION, Channel.name)
    channels = session.scalars(in_order.where(Channel.project_id.in_(healths))).all()
    for moved in moved_models(session, projects, channels):
        healths[moved.project_id].moved.append(moved)
    failures = _of_each_watch(session, channels, UNANSWERED, Check.id.desc())
    newest = _of_each_watch(session, channels, Check.as_published & ~Check.biased, Check.asked_at.desc())
    last = _of_each_watch(session, channels, true(), Check.id.desc())
    for channel in channels:
        health, live = healths[channel.project_id], (channel.project_id, channel.revision.number)
        status, check = _judge(health, channel, failures[live], newest[live])
        health.channels.append(ChannelHealth(channel, status, check, last[live][-1] if last[live] else None))
    return list(healths.values())


def _of_each_watch(
    session: Session, channels: Sequence[Channel], which: ColumnElement[bool], order: ColumnElement[Any]
) -> dict[tuple[int, int | None], list[Check]]:
    """By project and live revision, each watch's first check in that order. They come in the order they were made."""
    live = (
        Check.project_id.in_({channel.project_id for channel in channels}),
        Check.revision.in_({channel.revision.number for channel in channels}),
    )
    watch = Check.project_id, Check.revision, Check.monitor_id, Check.watch
    place = func.row_number().over(partition_by=watch, order_by=(order, Check.id.desc()))
    ranked = select(Check.id, place.label("place")).where(*live, Check.error.is_(None), which).subquery()
    found = defaultdict(list)
    first = select(ranked.c.id).where(ranked.c.place == 1)
    for check in session.scalars(select(Check).where(Check.id.in_(first)).order_by(Check.id)):
        found[check.project_id, check.revision].append(check)
    return found


def _judge(
    health: ProjectHealth, channel: Channel, failures: list[Check], newest: list[Check]
) -> tuple[HealthStatus, Check | None]:
    if failures:
        return HealthStatus.FAILING, failures[-1]
    alerts = {alert.kind for alert in health.alerts if alert.channel == channel.name}
    monitors = {each.id: each for each in health.monitors if each.channel == channel.name and not each.paused}
    # One monitor's pass does not settle what another could not tell.
    unsure = [check for check in newest if check.monitor_id in monitors and check.status == CheckStatus.INCONCLUSIVE]
    unfailed = [check for check in newest if check.status != CheckStatus.FAILED]
    check = max(unsure or unfailed, key=lambda check: (check.asked_at, check.id), default=None)
    passed = check if check and check.status == CheckStatus.OK else None
    if AlertKind.MONITOR in alerts or any(map(_is_stuck, monitors.values())):
        return HealthStatus.MONITOR_DOWN, check
    passed_on = passed.answered_by if passed else []
    if any(moved.channel == channel.name and moved.after not in passed_on for moved in health.moved):
        return HealthStatus.MODEL_CHANGED, check
    if AlertKind.TRAFFIC in alerts:
        return HealthStatus.TRAFFIC_SHIFTED, check
    if any(audit.channel == channel.name for audit in health.overdue):
        return HealthStatus.AUDIT_OVERDUE, check
    if check is None:
        return HealthStatus.NOT_CHECKED, None
    # An alert that is left is of an earlier revision, and the watch that opened it has yet to pass this one.
    return HealthStatus.HOLDS if passed and not alerts else HealthStatus.INCONCLUSIVE, check


def _is_stuck(monitor: Monitor) -> bool:
    return monitor.dataset_id is None or (monitor.next_tick_at is not None and monitor.next_tick_at < now() - _OVERDUE)
