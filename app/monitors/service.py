"""Creating and changing monitors."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, joinedload

from app.db.engine import lock
from app.db.tables.base import now
from app.db.tables.datasets import Dataset
from app.db.tables.monitors import Monitor
from app.db.tables.projects import Project
from app.kit.actors import Actor, audit
from app.kit.inputs import Body, Name
from app.kit.lookup import Id, find, project_of
from app.monitors import alerts
from app.monitors.schedules import Cron, Timezone, next_tick
from app.projects.service import Slug
from app.thresholds.channels import PRODUCTION
from jevboard.errors import InputError
from jevboard.evals.drift import Rule

Rows = Literal["all", "new"]
Cap = Annotated[float, Field(gt=0, le=1_000_000, description="The most that one tick may spend, in dollars.")]


class NewMonitor(Body):
    dataset_id: Id
    cron: Cron
    timezone: Timezone = "UTC"
    channel: Slug = PRODUCTION
    rows: Rows = "all"
    rule: Rule = "exact"
    max_cost: Cap | None = None
    name: Name | None = None


class MonitorChanges(Body):
    """Fields that are left out stay as they are. A null `max_cost` lifts the cap."""

    dataset_id: Id | None = None
    cron: Cron | None = None
    timezone: Timezone | None = None
    channel: Slug | None = None
    rows: Rows | None = None
    rule: Rule | None = None
    max_cost: Cap | None = None
    name: Name | None = None


def create_monitor(session: Session, actor: Actor, project: Project, new: NewMonitor) -> Monitor:
    dataset = find(session, Dataset, new.dataset_id, project)
    monitor = Monitor(
        project_id=project.id,
        name=new.name or dataset.name,
        author=actor.name,
        next_tick_at=next_tick(new.cron, new.timezone, now()),
        **new.model_dump(exclude={"name"}),
    )
    session.add(monitor)
    session.flush()
    audit(session, actor, "monitor.created", _described(monitor), project)
    return monitor


def change_monitor(session: Session, actor: Actor, monitor: Monitor, changes: MonitorChanges) -> Monitor:
    """A tick that is under way keeps its rows and its cap."""
    given = changes.model_dump(exclude_unset=True)
    if nulls := [name for name, value in given.items() if value is None and name != "max_cost"]:
        raise InputError(f"{nulls[0]}: give a value, or leave the field out.")
    lock(session, monitor)
    changed = {name: value for name, value in given.items() if getattr(monitor, name) != value}
    if "dataset_id" in changed:
        monitor.dataset = find(session, Dataset, changed["dataset_id"], monitor.project_id)
        monitor.judged_rows = 0
    for name, value in changed.items():
        setattr(monitor, name, value)
    if changed.keys() & {"dataset_id", "channel", "rows"}:
        monitor.unjudged_rows = 0
    if changed.keys() & {"dataset_id", "channel", "max_cost"}:
        monitor.capped_rows = None
    if changed.keys() & {"cron", "timezone"} and not monitor.paused:
        monitor.next_tick_at = next_tick(monitor.cron, monitor.timezone, now())
    if changed:
        audit(session, actor, "monitor.changed", _described(monitor), project_of(session, monitor))
    return monitor


def set_paused(session: Session, actor: Actor, monitor: Monitor, paused: bool) -> Monitor:
    """A tick that is under way is still judged. Ticks that a pause skipped are not made up for."""
    lock(session, monitor)
    if monitor.paused != paused:
        monitor.paused, monitor.claimed_at = paused, None
        monitor.next_tick_at = None if paused else next_tick(monitor.cron, monitor.timezone, now())
        action = "monitor.paused" if paused else "monitor.resumed"
        audit(session, actor, action, _described(monitor), project_of(session, monitor))
    return monitor


def delete_monitor(session: Session, actor: Actor, monitor: Monitor) -> None:
    """Its checks and runs stay."""
    project = project_of(session, monitor)
    lock(session, project)
    alerts.end_outage(session, monitor.id, "The monitor was deleted.")
    audit(session, actor, "monitor.deleted", _described(monitor), project)
    session.flush()
    session.delete(monitor)


def listed_monitors(project: Project) -> Select[Monitor]:
    query = select(Monitor).where(Monitor.project_id == project.id).order_by(Monitor.id)
    return query.options(joinedload(Monitor.dataset), joinedload(Monitor.run))


def _described(monitor: Monitor) -> str:
    return f"Monitor {monitor.id}, {monitor.name}: {monitor.channel} at {monitor.cron} ({monitor.timezone})"
