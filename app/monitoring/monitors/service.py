"""Creating and changing monitors."""

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session, joinedload

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.monitors import Monitor, Tick, TickStatus
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor, log_activity
from app.core.kit.lookup import find, project_of
from app.core.kit.schedules import next_tick
from app.monitoring.alerts import service as alerts
from app.monitoring.monitors.schemas import MonitorChanges, NewMonitor
from app.runs.asking.models import find_connection
from jevboard.errors import InputError
from jevboard.evals.drift import Rule

# New rows add up, so they suit the running rule. The same rows asked again would give it nothing to count.
RULE_FOR: dict[str, Rule] = {"new": "running", "all": "exact"}


def create_monitor(session: Session, actor: Actor, project: Project, new: NewMonitor) -> Monitor:
    dataset = find(session, Dataset, new.dataset_id, project)
    if new.connection:
        find_connection(new.connection)
    monitor = Monitor(
        project_id=project.id,
        name=new.name or dataset.name,
        author=actor.name,
        next_tick_at=next_tick(new.cron, new.timezone, now()),
        rule=new.rule or RULE_FOR[new.rows],
        **new.model_dump(exclude={"name", "rule"}),
    )
    session.add(monitor)
    session.flush()
    log_activity(session, actor, "monitor.created", _described(monitor), project)
    return monitor


def change_monitor(session: Session, actor: Actor, monitor: Monitor, changes: MonitorChanges) -> Monitor:
    """Change some of a monitor's settings. A tick that is under way keeps its rows and its cap."""
    given = changes.model_dump(exclude_unset=True)
    if nulls := [name for name, value in given.items() if value is None and name not in ("max_cost", "connection")]:
        raise InputError(f"{nulls[0]}: give a value, or leave the field out.")
    lock(session, monitor)
    changed = {name: value for name, value in given.items() if getattr(monitor, name) != value}
    if "rows" in changed and "rule" not in given and monitor.rule == RULE_FOR[monitor.rows]:
        changed["rule"] = RULE_FOR[changed["rows"]]
    if changed.get("connection"):
        find_connection(changed["connection"])
    if "dataset_id" in changed:
        monitor.dataset = find(session, Dataset, changed["dataset_id"], monitor.project_id)
    for name, value in changed.items():
        setattr(monitor, name, value)
    if changed.keys() & {"cron", "timezone"} and not monitor.paused:
        monitor.next_tick_at = next_tick(monitor.cron, monitor.timezone, now())
    if changed:
        log_activity(session, actor, "monitor.changed", _described(monitor), project_of(session, monitor))
    return monitor


def set_paused(session: Session, actor: Actor, monitor: Monitor, paused: bool) -> Monitor:
    """Pause or resume a monitor. A tick that is under way is still judged, and skipped ones are not made up for."""
    project = project_of(session, monitor)
    lock(session, project)
    lock(session, monitor)
    if monitor.paused != paused:
        session.execute(delete(Tick).filter_by(monitor_id=monitor.id, status=TickStatus.DUE))
        monitor.paused = paused
        monitor.next_tick_at = None if paused else next_tick(monitor.cron, monitor.timezone, now())
        action = "monitor.paused" if paused else "monitor.resumed"
        log_activity(session, actor, action, _described(monitor), project)
    return monitor


def delete_monitor(session: Session, actor: Actor, monitor: Monitor) -> None:
    """Delete a monitor. Its checks and runs stay."""
    project = project_of(session, monitor)
    lock(session, project)
    alerts.close_for_monitor(session, monitor)
    log_activity(session, actor, "monitor.deleted", _described(monitor), project)
    session.flush()
    session.delete(monitor)


def listed_monitors(project: Project) -> Select[Monitor]:
    query = select(Monitor).where(Monitor.project_id == project.id).order_by(Monitor.id)
    return query.options(joinedload(Monitor.dataset))


def _described(monitor: Monitor) -> str:
    return f"Monitor {monitor.id}, {monitor.name}: {monitor.channel} at {monitor.cron} ({monitor.timezone})"
