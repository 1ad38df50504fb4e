"""Alerts, and the messages that go out when one opens or resolves. Callers hold the project's lock."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.db.engine import lock
from app.db.tables.base import now
from app.db.tables.monitors import UNRESOLVED, Alert, AlertKind, AlertStatus, Check, Monitor
from app.db.tables.projects import Project
from app.kit.actors import Actor, audit
from app.kit.errors import Conflict
from app.kit.lookup import project_of
from app.kit.wording import count
from app.webhooks.events import emit
from jevboard.evals.drift import CheckStatus

_BY_STATUS = {
    AlertStatus.OPEN: UNRESOLVED & Alert.acknowledged_at.is_(None),
    AlertStatus.ACKNOWLEDGED: UNRESOLVED & Alert.acknowledged_at.is_not(None),
    AlertStatus.RESOLVED: ~UNRESOLVED,
}


def listed_alerts(project: Project, status: AlertStatus | None = None) -> Select[Alert]:
    query = select(Alert).where(Alert.project_id == project.id).order_by(Alert.id.desc())
    return query.where(_BY_STATUS[status]) if status else query


def acknowledge(session: Session, actor: Actor, alert: Alert) -> Alert:
    lock(session, alert)
    if alert.resolved_at:
        raise Conflict("This alert is already resolved.")
    if not alert.acknowledged_at:
        alert.acknowledged_at, alert.acknowledged_by = now(), actor.name
        audit(session, actor, "alert.acknowledged", f"Alert {alert.id} on {alert.channel}", project_of(session, alert))
    return alert


def after_check(session: Session, project: Project, check: Check) -> None:
    """Open, keep or resolve the alerts of the channels that serve the checked revision, and say so once."""
    recovered = check.monitor_id is not None and end_outage(session, check.monitor_id, "The monitor ran again.")
    if not check.channels:
        return
    subject = f"revision {check.revision} on {', '.join(check.channels)}"
    of_channels = Alert.project_id == project.id, Alert.kind == AlertKind.DRIFT, Alert.channel.in_(check.channels)
    standing = {alert.channel: alert for alert in session.scalars(select(Alert).where(*of_channels, UNRESOLVED))}
    if check.status == CheckStatus.FAILED:
        opened = [channel for channel in check.channels if _fail(session, check, channel, standing.get(channel))]
        if opened:
            _send(session, project, check, "check.failed", f"Check failed for {subject}", check.reasons)
    elif check.status == CheckStatus.OK:
        for alert in standing.values():
            if not _fails_elsewhere(session, check, alert.channel):
                _resolve(alert, f"Revision {check.revision} passed a check.")
        if (recovered or standing) and all(alert.resolved_at for alert in standing.values()):
            lines = [f"No gate has fallen beyond chance, on {count(check.rows, 'row')}."]
            _send(session, project, check, "check.recovered", f"Check passed again for {subject}", lines)
    elif _status_before(session, check) != CheckStatus.INCONCLUSIVE:
        _send(session, project, check, "check.inconclusive", f"Check inconclusive for {subject}", check.reasons)


def after_outage(session: Session, project: Project, monitor: Monitor, check: Check) -> None:
    """A monitor could not run. Only the first time in a row is announced."""
    if alert := outage_of(session, monitor.id):
        alert.check, alert.channel, alert.revision = check, monitor.channel, check.revision
        alert.failures += 1
        return
    _open(session, check, AlertKind.MONITOR, monitor.channel)
    title = f"The monitor {monitor.name} could not run"
    lines = [*check.reasons, f"It checks nothing on {monitor.channel} until this is put right."]
    for event in ("check.failed", "run.failed"):
        _send(session, project, check, event, title, lines)


def outage_of(session: Session, monitor_id: int) -> Alert | None:
    return session.scalar(
        select(Alert).where(Alert.monitor_id == monitor_id, Alert.kind == AlertKind.MONITOR, UNRESOLVED)
    )


def end_outage(session: Session, monitor_id: int, resolution: str) -> bool:
    if alert := outage_of(session, monitor_id):
        _resolve(alert, resolution)
    return alert is not None


def _fail(session: Session, check: Check, channel: str, alert: Alert | None) -> bool:
    """Whether this failure is news. That of another revision is."""
    if alert and alert.revision == check.revision:
        alert.check = check
        alert.failures += 1
        return False
    if alert:
        _resolve(alert, f"Revision {check.revision} took its place, and has an alert of its own.")
    _open(session, check, AlertKind.DRIFT, channel)
    return True


def _fails_elsewhere(session: Session, passed: Check, channel: str) -> bool:
    """Whether another monitor still sees a failure. Two that disagree would open and resolve an alert by turns."""
    if passed.monitor_id is None:
        return False
    verdict = select(Check.status).where(
        Check.monitor_id == Monitor.id,
        Check.revision == passed.revision,
        Check.error.is_(None),
        Check.status != CheckStatus.INCONCLUSIVE,
    )
    others = select(Monitor.id).where(
        Monitor.project_id == passed.project_id,
        Monitor.channel == channel,
        ~Monitor.paused,
        verdict.order_by(Check.id.desc()).limit(1).scalar_subquery() == CheckStatus.FAILED,
    )
    return session.scalar(others.limit(1)) is not None


def _status_before(session: Session, check: Check) -> str | None:
    same = Check.project_id == check.project_id, Check.revision == check.revision, Check.monitor_id == check.monitor_id
    return session.scalar(select(Check.status).where(*same, Check.id < check.id).order_by(Check.id.desc()).limit(1))


def _open(session: Session, check: Check, kind: AlertKind, channel: str) -> None:
    of_check = {"project_id": check.project_id, "revision": check.revision, "monitor_id": check.monitor_id}
    session.add(Alert(kind=kind, channel=channel, check=check, **of_check))


def _resolve(alert: Alert, resolution: str) -> None:
    alert.resolved_at, alert.resolution = now(), resolution


def _send(session: Session, project: Project, check: Check, event: str, title: str, lines: list[str]) -> None:
    fields = ("status", "rule", "revision", "channels", "run_id", "monitor_id", "rows", "error", "reasons", "warnings")
    of_gate = ("name", "status", "threshold", "recorded", "accuracy", "coverage", "covered")
    data: dict[str, Any] = {"check_id": check.id} | {name: getattr(check, name) for name in fields}
    data["gates"] = [{name: gate[name] for name in of_gate} for gate in check.gates]
    emit(session, project, event, title=title, lines=[*lines, *check.warnings], path=f"/checks/{check.id}", data=data)
