"""Checks, monitors and alerts. History outlives the runs, datasets and monitors that it came from."""

from datetime import datetime
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import NEW_IDS, Base, JsonList, OneOf, ProjectRecord, now
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.runs import Run
from jevboard.evals.applying import leading_first
from jevboard.evals.drift import CheckStatus, DriftStatus


class TickStatus(StrEnum):
    DUE = "due"
    ASKING = "asking"
    JUDGED = "judged"
    INCONCLUSIVE = "inconclusive"
    CAPPED = "capped"
    FAILED = "failed"


class Watch(StrEnum):
    """Who made a check."""

    HAND = "hand"
    MONITOR = "monitor"
    AUDIT = "audit"


class AlertKind(StrEnum):
    DRIFT = "drift"  # belongs to a channel
    MONITOR = "monitor"  # for one that could not run
    TRAFFIC = "traffic"  # belongs to a channel, and has no check
    STOPPED = "stopped"  # the same, for traffic that has stopped


class AlertStatus(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


class Monitor(ProjectRecord):
    """A schedule for checking a channel on a dataset. If the dataset is deleted, the next tick raises an alert."""

    __tablename__ = "monitors"

    name: Mapped[str]
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    channel: Mapped[str]
    cron: Mapped[str]
    timezone: Mapped[str]
    rows: Mapped[str]
    rule: Mapped[str]
    connection: Mapped[str | None]  # None for that of the revision which the channel serves at the time
    max_cost: Mapped[float | None]  # for each tick
    paused: Mapped[bool] = mapped_column(default=False)
    author: Mapped[str]
    next_tick_at: Mapped[datetime | None]

    dataset: Mapped[Dataset | None] = relationship()

    @property
    def next_tick_there(self) -> datetime | None:
        """The time of the next tick, on the clock of the monitor's own time zone."""
        return self.next_tick_at and self.next_tick_at.astimezone(ZoneInfo(self.timezone))


class Tick(ProjectRecord):
    """One turn of a monitor. It is `due`, then `asking`, and then says how it ended. Only the newest can be under way.

    What it asked is kept here as well as on its run, which may be deleted: `rows` rows from `first_row` of a dataset's
    `version`, for the revision of that number.
    """

    __tablename__ = "ticks"

    monitor_id: Mapped[int] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"), index=True)
    status: Mapped[TickStatus] = mapped_column(OneOf(TickStatus), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    revision: Mapped[int | None]
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    version: Mapped[int | None]
    first_row: Mapped[int] = mapped_column(default=0)
    rows: Mapped[int] = mapped_column(default=0)
    holes: Mapped[int] = mapped_column(default=0, server_default="0")  # the removed rows that it passed over
    max_cost: Mapped[float | None]

    run: Mapped[Run | None] = relationship()


# A tick whose run was deleted is dropped.
UNDER_WAY = (Tick.status == TickStatus.DUE) | ((Tick.status == TickStatus.ASKING) & Tick.run_id.is_not(None))


class Check(ProjectRecord):
    """A verdict on the revision whose number is `revision`. A tick that could not run is a failure with an `error`.

    Only `cleared_by` ever changes: a failure stands until that names the later pass which answered it.
    """

    __tablename__ = "checks"
    __table_args__ = (Index(None, "project_id", "revision"), NEW_IDS)

    revision: Mapped[int | None]
    channels: Mapped[JsonList]  # those that served the revision then
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    monitor_id: Mapped[int | None] = mapped_column(ForeignKey("monitors.id", ondelete="SET NULL"), index=True)
    rows: Mapped[int] = mapped_column(default=0)
    answered_by: Mapped[JsonList] = mapped_column(default=list)
    rule: Mapped[str]
    status: Mapped[CheckStatus] = mapped_column(OneOf(CheckStatus))
    error: Mapped[str | None]
    reasons: Mapped[JsonList]
    warnings: Mapped[JsonList] = mapped_column(default=list)
    gates: Mapped[JsonList] = mapped_column(default=list)
    author: Mapped[str]

    watch: Mapped[Watch] = mapped_column(OneOf(Watch))
    audited: Mapped[str | None]  # for a check of production's own decisions, their channel
    as_published: Mapped[bool] = mapped_column(
        default=True
    )  # the run asked the revision's own model, wording and connection
    same_rows: Mapped[bool] = mapped_column(default=False)  # most rows are those that the gates were picked on
    biased: Mapped[bool] = mapped_column(default=False, server_default=false())  # its rows are no sample of the traffic
    # When the newest row and the middle one were added, where that is known, and when the answers were given. For an
    # audit, all three are the time of its middle decision.
    rows_at: Mapped[datetime | None]
    most_rows_at: Mapped[datetime | None]
    asked_at: Mapped[datetime] = mapped_column(default=now)
    cleared_by: Mapped[int | None]

    run: Mapped[Run | None] = relationship()

    def bears_on(self, channel: str) -> bool:
        """Say whether it speaks for a channel that serves its revision. An audit speaks only for its own."""
        return self.audited in (None, channel)

    @property
    def raised_alarm(self) -> bool:
        """Say whether the running rule found that a gate has drifted."""
        return self.rule == "running" and any(gate["status"] == DriftStatus.DRIFTED for gate in self.gates)

    @property
    def gates_in_order(self) -> list[dict[str, Any]]:
        return leading_first(self.gates)


class Alert(ProjectRecord):
    __tablename__ = "alerts"

    kind: Mapped[AlertKind] = mapped_column(OneOf(AlertKind))
    channel: Mapped[str]
    revision: Mapped[int | None]
    monitor_id: Mapped[int | None] = mapped_column(ForeignKey("monitors.id", ondelete="SET NULL"), index=True)
    # The last check to fail, or else what was `said` of the traffic.
    check_id: Mapped[int | None] = mapped_column(ForeignKey("checks.id", ondelete="CASCADE"), index=True)
    said: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    failures: Mapped[int] = mapped_column(default=1)
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    resolved_at: Mapped[datetime | None]
    resolution: Mapped[str | None]

    check: Mapped[Check | None] = relationship(lazy="joined")

    @property
    def status(self) -> AlertStatus:
        if self.resolved_at:
            return AlertStatus.RESOLVED
        return AlertStatus.ACKNOWLEDGED if self.acknowledged_at else AlertStatus.OPEN

    @property
    def reasons(self) -> list[str]:
        return list(self.check.reasons if self.check else self.said)

    def resolve(self, resolution: str) -> None:
        self.resolved_at, self.resolution = now(), resolution


UNRESOLVED = Alert.resolved_at.is_(None)


class LastHealth(Base):
    """The status that a channel had when it was last looked at, so that each change is announced once."""

    __tablename__ = "last_healths"

    channel_id: Mapped[int] = mapped_column(ForeignKey("channels.id", ondelete="CASCADE"), primary_key=True)
    status: Mapped[str]


class ModelChange(ProjectRecord):
    """A note that `model` answered as the version `after`, while a live revision had been measured on `before`."""

    __tablename__ = "model_changes"
    __table_args__ = (UniqueConstraint("project_id", "model", "before", "after"), NEW_IDS)

    model: Mapped[str]
    before: Mapped[str]
    after: Mapped[str]
    revision: Mapped[int]
