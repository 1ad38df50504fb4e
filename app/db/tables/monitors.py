"""Checks, monitors and alerts. History outlives the runs, datasets and monitors that it came from."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.tables.base import NEW_IDS, JsonList, ProjectRecord
from app.db.tables.datasets import Dataset
from app.db.tables.runs import Run


class Monitor(ProjectRecord):
    """A tick is claimed, then has a run, then is judged. A monitor without its dataset alerts at its next tick."""

    __tablename__ = "monitors"

    name: Mapped[str]
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    channel: Mapped[str]
    cron: Mapped[str]
    timezone: Mapped[str]
    rows: Mapped[str]
    rule: Mapped[str]
    max_cost: Mapped[float | None]  # for each tick
    paused: Mapped[bool] = mapped_column(default=False)
    author: Mapped[str]

    next_tick_at: Mapped[datetime | None]
    claimed_at: Mapped[datetime | None]
    ticks: Mapped[int] = mapped_column(default=0)  # taken so far; two who plan the same tick cannot both add to it
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    revision: Mapped[int | None]  # the number of the one that `run_id` was started for
    judged_rows: Mapped[int] = mapped_column(default=0)  # the dataset's rows before this position have had a verdict
    unjudged_rows: Mapped[int] = mapped_column(default=0)  # how many after them were asked and proved too few
    capped_rows: Mapped[int | None]  # the size of the last tick, if `max_cost` stopped it

    dataset: Mapped[Dataset | None] = relationship()
    run: Mapped[Run | None] = relationship()


class Check(ProjectRecord):
    """Append-only. `revision` is its number. A tick that could not run is a failed check with an `error`."""

    __tablename__ = "checks"
    __table_args__ = (Index(None, "project_id", "revision"), NEW_IDS)

    revision: Mapped[int | None]
    channels: Mapped[JsonList]  # those that served the revision then
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    monitor_id: Mapped[int | None] = mapped_column(ForeignKey("monitors.id", ondelete="SET NULL"), index=True)
    rows: Mapped[int]
    answered_by: Mapped[JsonList]
    rule: Mapped[str]
    status: Mapped[str]
    error: Mapped[str | None]
    reasons: Mapped[JsonList]
    warnings: Mapped[JsonList]
    gates: Mapped[JsonList]
    author: Mapped[str]


class Alert(ProjectRecord):
    """`kind` is `drift`, which belongs to a channel, or `monitor`, for one that could not run."""

    __tablename__ = "alerts"

    kind: Mapped[str]
    channel: Mapped[str]
    revision: Mapped[int | None]
    monitor_id: Mapped[int | None] = mapped_column(ForeignKey("monitors.id", ondelete="SET NULL"), index=True)
    check_id: Mapped[int] = mapped_column(ForeignKey("checks.id", ondelete="CASCADE"), index=True)  # the last to fail
    failures: Mapped[int] = mapped_column(default=1)
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    resolved_at: Mapped[datetime | None]
    resolution: Mapped[str | None]

    check: Mapped[Check] = relationship(lazy="joined")

    @property
    def status(self) -> str:
        return "resolved" if self.resolved_at else "acknowledged" if self.acknowledged_at else "open"

    @property
    def reasons(self) -> list[str]:
        return list(self.check.reasons)


class ModelChange(ProjectRecord):
    """Append-only. `model` answered as `after`, while a live revision had been measured on `before`."""

    __tablename__ = "model_changes"
    __table_args__ = (UniqueConstraint("project_id", "model", "before", "after"), NEW_IDS)

    model: Mapped[str]
    before: Mapped[str]
    after: Mapped[str]
    revision: Mapped[int]
