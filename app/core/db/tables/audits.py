"""Samples of production's decisions that people label, and the plans that draw them."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import NEW_IDS, JsonList, JsonText, OneOf, ProjectRecord
from app.core.db.tables.queues import Queue


class AuditOf(StrEnum):
    """Which of the drawn decisions people label."""

    ACTED = "acted"  # those that the service acted on, or that a yes cut-point flagged
    ALL = "all"


class Audit(ProjectRecord):
    """A uniform sample of the `population` of a channel's decisions after the last audit's, `up_to` an ordinal.

    It drew `sampled` decisions to find its `size` items. `drawn` has the ids of the items, which its queue's subjects
    index, and then those of the other decisions that are kept without a label.

    One that drew a size for each group has `strata`, as `app.monitoring.audits.sampling.Strata` describes them.
    """

    __tablename__ = "audits"

    channel: Mapped[str]
    author: Mapped[str]
    planned: Mapped[bool]
    revision: Mapped[int]  # whose wording its decisions asked
    of: Mapped[AuditOf] = mapped_column(OneOf(AuditOf))
    population: Mapped[int] = mapped_column(BigInteger)
    sampled: Mapped[int]
    size: Mapped[int]
    strata: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    up_to: Mapped[int] = mapped_column(BigInteger)
    drawn: Mapped[JsonList] = mapped_column(deferred=True)
    first_at: Mapped[datetime]
    last_at: Mapped[datetime]
    queue_id: Mapped[int | None] = mapped_column(ForeignKey("labeling_queues.id", ondelete="SET NULL"), index=True)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    check_id: Mapped[int | None] = mapped_column(ForeignKey("checks.id", ondelete="SET NULL"))
    labeled: Mapped[int] = mapped_column(default=0)  # of its items, once it is finished
    due_at: Mapped[datetime]  # when it becomes overdue, if it is still open
    finished_at: Mapped[datetime | None]

    queue: Mapped[Queue | None] = relationship()

    @property
    def by_group(self) -> bool:
        return self.strata is not None


OPEN_AUDIT = Audit.finished_at.is_(None) & Audit.queue_id.is_not(None)
# One whose queue was deleted unfinished is void, and its decisions can be drawn again.
STANDING_AUDIT = Audit.finished_at.is_not(None) | Audit.queue_id.is_not(None)


class AuditPlan(ProjectRecord):
    """The schedule on which a channel's audits are drawn."""

    __tablename__ = "audit_plans"
    __table_args__ = (UniqueConstraint("project_id", "channel"), NEW_IDS)

    channel: Mapped[str]
    of: Mapped[AuditOf] = mapped_column(OneOf(AuditOf))
    size: Mapped[int]
    by_group: Mapped[bool] = mapped_column(default=False, server_default=false())
    cron: Mapped[str]
    timezone: Mapped[str]
    author: Mapped[str]
    next_at: Mapped[datetime]
    problem: Mapped[str | None]  # why its last turn could not draw; the channel's next draw clears it
