from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.inputs import Body, Name, Shown
from app.core.kit.lookup import Id
from app.core.kit.schedules import Cron, Timezone
from app.monitoring.monitors.planning import MonitorStatus
from app.projects.service import Slug
from app.runs.asking.schemas import ConnectionName
from jevboard.evals.drift import Rule

Rows = Literal["all", "new"]
Cap = Annotated[float, Field(gt=0, le=1_000_000, description="The most that one tick may spend, in dollars.")]


class NewMonitor(Body):
    dataset_id: Id
    cron: Cron
    timezone: Timezone = "UTC"
    channel: Slug = PRODUCTION
    rows: Rows = "all"
    rule: Rule | None = Field(None, description="By default `running` for new rows, and `exact` for all rows.")
    connection: ConnectionName | None = Field(None, description="By default, that of the revision which is checked.")
    max_cost: Cap | None = None
    name: Name | None = None


class MonitorChanges(Body):
    """Fields that are left out stay. A null `max_cost` lifts the cap, and a null `connection` is the revision's."""

    dataset_id: Id | None = None
    cron: Cron | None = None
    timezone: Timezone | None = None
    channel: Slug | None = None
    rows: Rows | None = None
    rule: Rule | None = None
    connection: ConnectionName | None = None
    max_cost: Cap | None = None
    name: Name | None = None


class MonitorOut(Shown):
    """`run_id` is that of the tick under way. `note` says what the monitor is waiting for, or what stops it."""

    id: int
    name: str
    dataset_id: int | None
    channel: str
    cron: str
    timezone: str
    rows: Rows
    rule: Rule
    connection: str | None
    max_cost: float | None
    paused: bool
    next_tick_at: datetime | None
    author: str
    created_at: datetime
    status: MonitorStatus
    note: str | None
    run_id: int | None


class Started(Shown):
    run_id: int
