"""Alerts, and the messages that go out when one opens or resolves. Callers hold the project's lock."""

from typing import Any

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.monitors import UNRESOLVED, Alert, AlertKind, AlertStatus, Check, Monitor
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor, log_activity
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.monitoring.alerts import clearing
from app.monitoring.alerts.health import ChannelHealth, ProjectHealth, project_health
from app.monitoring.alerts.messages import tell_of_check, tell_of_traffic
from app.monitoring.alerts.pausing import pause_failing
from app.monitoring.evidence.service import EvidenceLine
from app.projects.webhooks.events import EventType
from app.publishing.revisions import moves
from app.publishing.revisions.channels import find_revision
from jevboard.evals.drift import CheckStatus
from jevboard.evals.health_facts import HealthStatus

OUTAGES = select(Alert).filter_by(kind=AlertKind.MONITOR).where(UNRESOLVED)
_BY_STATUS = {
    AlertStatus.OPEN: UNRESOLVED & Alert.acknowledged_at.is_(None),
    AlertStatus.ACKNOWLEDGED: UNRESOLVED & Alert.acknowledged_at.is_not(None),
    AlertStatus.RESOLVED: ~UNRESOLVED,
}


def listed_alerts(project: Project, status: AlertStatus | None = None) -> Select[Alert]:
    query = select(Alert).where(Alert.project_id == project.id).order_by(Alert.id.desc())
    return query.where(_BY_STATUS[status]) if status else query


def alerts_of(session: Session, check: Check) -> list[Alert]:
    """List the alerts that a failed check opened or was counted in, whatever has become of them."""
    if check.status != CheckStatus.FAILED:
        return []
    not_over = or_(UNRESOLVED, Alert.resolved_at >= check.created_at)
    then = select(Alert).where(Alert.project_id == check.project_id, Alert.check_id >= check.id, not_over)
    if check.error:
        each = [then.filter_by(kind=AlertKind.MONITOR, monitor_id=check.monitor_id)]
    else:
        each = [then.filter_by(kind=AlertKind.DRIFT, channel=name, revision=check.revision) for name in check.channels]
    counted_in = [alert for query in each for alert in session.scalars(query.order_by(Alert.id).limit(1))]
    # A channel that came to serve the revision later has an alert for the same check.
    return list(dict.fromkeys([*counted_in, *session.scalars(then.filter_by(check_id=check.id).where(UNRESOLVED))]))


def acknowledge(session: Session, actor: Actor, alert: Alert) -> Alert:
    """Record that someone is looking into an alert. One that has resolved meanwhile is left as it is."""
    lock(session, alert)
    if alert.status == AlertStatus.OPEN:
        alert.acknowledged_at, alert.acknowledged_by = now(), actor.name
        log_activity(
            session, actor, "alert.acknowledged", f"Alert {alert.id} on {alert.channel}", project_of(session, alert)
        )
    return alert


def after_check(session: Session, check: Check, *, takes_back: bool = False) -> None:
    """Open, keep or resolve the alerts of the channels that serve the checked revision, and say so once."""
    project = project_of(session, check)
    of_channels = Alert.kind == AlertKind.DRIFT, Alert.channel.in_(check.channels), UNRESOLVED
    standing = {alert.channel: alert for alert in session.scalars(listed_alerts(project).where(*of_channels))}
    changed: list[Alert] = []
    if check.status == CheckStatus.FAILED:
        changed = [alert for name in check.channels if (alert := _fail(session, check, name, standing.get(name)))]
        pause_failing(session, project)
    elif takes_back:
        changed = clearing.take_back(session, check, standing.values())
        for alert in changed:
            alert.resolve(f"{check.author} corrected labels, and check {check.id} took the failure back.")
    elif check.status == CheckStatus.OK:
        changed = clearing.clear_failures(session, check, standing.values())
        _note_recoveries(session, project, check)
        for alert in changed:
            alert.resolve(f"Revision {check.revision} passed check {check.id}.")
    outage = outage_of(session, check.monitor_id) if check.monitor_id and not takes_back else None
    if outage:
        outage.resolve("The monitor ran again.")
    if changed:
        _tell_change(session, check, changed, outage)
    elif outage:
        title = f"The monitor {session.get_one(Monitor, outage.monitor_id).name} runs again"
        _tell_outage_over(session, check, outage, title, _findings(check))
    if check.channels and check.status == CheckStatus.INCONCLUSIVE and _status_before(session, check) != check.status:
        title = f"Check inconclusive for revision {check.revision} on {', '.join(check.channels)}"
        tell_of_check(session, check, EventType.CHECK_INCONCLUSIVE, title, check.reasons)


def after_corrected_outcomes(session: Session, check: Check) -> None:
    """Resolve the alert of a disproof that this check has taken back, unless another failure keeps it open."""
    own = select(Alert).filter_by(project_id=check.project_id, kind=AlertKind.DRIFT, channel=check.audited)
    for alert in clearing.without_a_failure(session, check, session.scalars(own.where(UNRESOLVED)).all()):
        alert.resolve(check.reasons[0])
        title = f"Outcomes no longer disprove revision {check.revision} on {alert.channel}"
        tell_of_check(session, check, EventType.CHECK_RECOVERED, title, check.reasons, [alert])


def unannounced_failures(health: ProjectHealth) -> list[ChannelHealth]:
    """Find the channels that serve a revision which failed before they did, and so have no alert for it."""
    alerted = {(alert.channel, alert.revision) for alert in health.alerts if alert.kind == AlertKind.DRIFT}
    failing = (each for each in health.channels if each.status == HealthStatus.FAILING)
    return [each for each in failing if (each.channel.name, each.channel.revision.number) not in alerted]


def after_move(session: Session, project: Project) -> None:
    """Treat a channel that has come to serve a revision which failed as one that fails now."""
    pause_failing(session, project)
    health = project_health(session, project)
    standing = {alert.channel: alert for alert in health.alerts if alert.kind == AlertKind.DRIFT}
    for each in unannounced_failures(health):
        name = each.channel.name
        if (check := each.check) and (alert := _fail(session, check, name, standing.get(name))):
            title = f"{name} now serves revision {check.revision}, which failed its check"
            tell_of_check(session, check, EventType.CHECK_FAILED, title, check.reasons, [alert], channels=[name])


def after_outage(session: Session, monitor: Monitor, check: Check, run: Run | None) -> None:
    """Open or keep the alert of a monitor that could not run. Each webhook hears of it once, when it opens."""
    if alert := outage_of(session, monitor.id):
        alert.check, alert.channel, alert.revision = check, monitor.channel, check.revision
        alert.failures += 1
        return
    alerts = [_open(session, check, AlertKind.MONITOR, monitor.channel)]
    title = f"The monitor {monitor.name} could not run"
    lines = [*check.reasons, f"It checks nothing on {monitor.channel} until this is put right."]
    tell_of_check(session, check, EventType.CHECK_FAILED, title, lines, alerts)
    progress: dict[str, Any] = {"rows": run.rows, "rows_done": run.rows_done} if run else {}
    tell_of_check(session, check, EventType.RUN_FAILED, title, lines, alerts, unless=EventType.CHECK_FAILED, **progress)


def after_wait(session: Session, monitor: Monitor) -> None:
    """Resolve the alert of a monitor that could not even start, and now only waits for rows, which may take long."""
    outage, said = outage_of(session, monitor.id), "The monitor can run again, and is waiting for rows."
    if outage and outage.check and outage.revision is None:
        outage.resolve(said)
        waiting = {"status": CheckStatus.INCONCLUSIVE, "error": None, "reasons": [said]}
        _tell_outage_over(session, outage.check, outage, f"The monitor {monitor.name} can run again", [said], **waiting)


def close_for_monitor(session: Session, monitor: Monitor) -> None:
    if outage := outage_of(session, monitor.id):
        _close(session, outage, f"The monitor {monitor.name} was deleted.")


def remove_channel(session: Session, actor: Actor, project: Project, name: str, replaces: int | None) -> None:
    """Remove a channel, and close its alerts. A monitor that still watches it says so at its next tick."""
    moves.remove_channel(session, actor, project, name, replaces)
    for alert in session.scalars(listed_alerts(project).where(Alert.channel == name, UNRESOLVED)).all():
        _close(session, alert, f"The channel {name} was removed.")


def outage_of(session: Session, monitor_id: int) -> Alert | None:
    return session.scalar(OUTAGES.filter_by(monitor_id=monitor_id))


def _note_recoveries(session: Session, project: Project, passed: Check) -> None:
    """Start the evidence anew behind the failures that a pass has cleared, before any message gives the health."""
    cleared = select(Check.audited).filter_by(project_id=project.id, revision=passed.revision, cleared_by=passed.id)
    for channel in session.scalars(cleared.distinct()).all():
        EvidenceLine.read(session, find_revision(session, project, passed.revision or 0), channel).note_recovery()


def _fail(session: Session, check: Check, channel: str, alert: Alert | None) -> Alert | None:
    """Count a failure in the channel's alert for the same revision, or else open an alert and return it."""
    if alert and alert.revision == check.revision:
        alert.check = check
        alert.failures += 1
        return None
    if alert:
        alert.resolve(f"Revision {check.revision} took its place, and has an alert of its own.")
    return _open(session, check, AlertKind.DRIFT, channel)


def _status_before(session: Session, check: Check) -> CheckStatus | None:
    same = Check.project_id == check.project_id, Check.revision == check.revision, Check.monitor_id == check.monitor_id
    return session.scalar(select(Check.status).where(*same, Check.id < check.id).order_by(Check.id.desc()).limit(1))


def _open(session: Session, check: Check, kind: AlertKind, channel: str) -> Alert:
    of_check = {"project_id": check.project_id, "revision": check.revision, "monitor_id": check.monitor_id}
    alert = Alert(kind=kind, channel=channel, check=check, **of_check)
    session.add(alert)
    return alert


def _close(session: Session, alert: Alert, why: str) -> None:
    alert.resolve(why)
    title = f"An alert on {alert.channel} was closed without a pass"
    if alert.check:
        tell_of_check(session, alert.check, EventType.ALERT_CLOSED, title, [why], [alert])
    else:
        tell_of_traffic(session, alert, EventType.ALERT_CLOSED, title, [why])


def _tell_change(session: Session, check: Check, alerts: list[Alert], outage: Alert | None) -> None:
    failed = check.status == CheckStatus.FAILED
    channels = ", ".join(sorted(alert.channel for alert in alerts))
    title = f"Check {'failed' if failed else 'passed again'} for revision {check.revision} on {channels}"
    lines = _findings(check) + ["The monitor runs again."] * bool(outage)
    type = EventType.CHECK_FAILED if failed else EventType.CHECK_RECOVERED
    tell_of_check(session, check, type, title, lines, [*alerts, outage] if outage else alerts)


def _tell_outage_over(session: Session, check: Check, outage: Alert, title: str, lines: list[str], **data: Any) -> None:
    """Say that a monitor can run again. While its channel is failing, that is sent as a failure and not a recovery."""
    channel = project_health(session, project_of(session, check)).of_channel(outage.channel)
    if channel and channel.status == HealthStatus.FAILING and channel.check:
        title = f"{title}, and {outage.channel} is still failing"
        tell_of_check(session, channel.check, EventType.CHECK_FAILED, title, channel.check.reasons, [outage])
    else:
        tell_of_check(session, check, EventType.CHECK_RECOVERED, title, lines, [outage], **data)


def _findings(check: Check) -> list[str]:
    return check.reasons or [f"No gate has fallen beyond chance, on {count(check.rows, 'row')}."]
