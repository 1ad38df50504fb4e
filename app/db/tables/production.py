"""What production decided, and the audits of it."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.tables.base import NEW_IDS, Base, BigId, JsonList, JsonObject, JsonText, OneOf, ProjectRecord
from app.db.tables.queues import Queue
from jevboard.evals.applying import Reason


class Decision(Base):
    """One reply from production, under the caller's `key`. `answers`, `predicted`, `state` and `meta` are JSON text.

    `reason`, `confidence` and `predicted` are what the server made of it under `revision`, and `acted` what the caller
    says that it did. `ordinal` numbers a channel's decisions that have a revision, as they arrive and with no gaps.
    """

    __tablename__ = "decisions"
    __table_args__ = (
        UniqueConstraint("project_id", "key"),
        Index(None, "project_id", "at"),
        Index(None, "project_id", "channel", "ordinal"),
        NEW_IDS,
    )

    id: Mapped[int] = mapped_column(BigId, primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"))
    key: Mapped[str]
    at: Mapped[datetime]
    channel: Mapped[str]
    ordinal: Mapped[int | None] = mapped_column(BigInteger)
    revision: Mapped[int | None]
    model: Mapped[str | None]
    reason: Mapped[Reason] = mapped_column(OneOf(Reason))
    confidence: Mapped[float | None]
    acted: Mapped[bool | None]
    reworded: Mapped[bool]  # it asked another wording than its channel served, and so has no revision
    predicted: Mapped[str] = mapped_column(Text)
    outcome: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    answers: Mapped[str] = mapped_column(Text)
    meta: Mapped[str | None] = mapped_column(Text)
    state: Mapped[str | None] = mapped_column(Text)


class Day(Base):
    """A UTC day's decisions under one revision (0 for none) and answering model (empty for none). It outlives them.

    It changes in the transaction that stores them. `counts` is as `app.decisions.tallies.Tally` writes it.
    """

    __tablename__ = "decision_days"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    channel: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    decisions: Mapped[int] = mapped_column(BigInteger)
    acted: Mapped[int] = mapped_column(BigInteger)
    counts: Mapped[JsonObject]


class Stream(ProjectRecord):
    """A channel's decisions as they arrive. `ordinal` is the last that was given out.

    The rest watches the traffic under `revision`: the window that is `filling`, the latest full `windows`, how many
    `looks` there have been, and a version that has answered within the last window but was not measured.
    """

    __tablename__ = "decision_streams"
    __table_args__ = (UniqueConstraint("project_id", "channel"), NEW_IDS)

    channel: Mapped[str]
    ordinal: Mapped[int] = mapped_column(BigInteger, default=0)
    last_at: Mapped[datetime | None]
    revision: Mapped[int | None]
    filling: Mapped[JsonList] = mapped_column(default=list)
    windows: Mapped[JsonList] = mapped_column(default=list)
    looks: Mapped[int] = mapped_column(default=0)
    other_model: Mapped[str | None]
    other_model_look: Mapped[int] = mapped_column(default=0)


class Audit(ProjectRecord):
    """A uniform sample of the `population` of a channel's decisions after the last audit's, `up_to` an ordinal.

    `drawn` has their ids, which its queue's subjects index. Once it is finished, `rows` has for each labeled one its
    position in the dataset, its revision, its day, and whether it was right: null if it was not acted on.
    """

    __tablename__ = "audits"

    channel: Mapped[str]
    author: Mapped[str]
    planned: Mapped[bool]
    revision: Mapped[int]  # whose wording its decisions asked
    population: Mapped[int] = mapped_column(BigInteger)
    up_to: Mapped[int] = mapped_column(BigInteger)
    drawn: Mapped[JsonList]
    first_at: Mapped[datetime]
    last_at: Mapped[datetime]
    queue_id: Mapped[int | None] = mapped_column(ForeignKey("labeling_queues.id", ondelete="SET NULL"), index=True)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    check_id: Mapped[int | None] = mapped_column(ForeignKey("checks.id", ondelete="SET NULL"))
    version: Mapped[int] = mapped_column(default=0)  # of the dataset, whose labels `rows` follows
    rows: Mapped[JsonList] = mapped_column(default=list)
    finished_at: Mapped[datetime | None]

    queue: Mapped[Queue | None] = relationship()


OPEN_AUDIT = Audit.finished_at.is_(None) & Audit.queue_id.is_not(None)
# One whose queue was deleted unfinished is void, and its decisions can be drawn again.
STANDING_AUDIT = Audit.finished_at.is_not(None) | Audit.queue_id.is_not(None)


class AuditPlan(ProjectRecord):
    __tablename__ = "audit_plans"
    __table_args__ = (UniqueConstraint("project_id"), NEW_IDS)

    channel: Mapped[str]
    size: Mapped[int]
    cron: Mapped[str]
    timezone: Mapped[str]
    author: Mapped[str]
    next_at: Mapped[datetime]


class Counted(ProjectRecord):
    """The rows that one check added to a revision's running evidence, which are from `first_at` on.

    `positions` are theirs in the dataset, `states` their hashes as 64-bit numbers, and `wrong` a Batch's, under the
    labels of the dataset's `version`.
    """

    __tablename__ = "counted_rows"
    __table_args__ = (Index(None, "project_id", "revision"), NEW_IDS)

    revision: Mapped[int]
    check_id: Mapped[int] = mapped_column(ForeignKey("checks.id", ondelete="CASCADE"), index=True)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    version: Mapped[int]
    first_at: Mapped[datetime]
    labels_a_year: Mapped[int] = mapped_column(BigInteger)
    wrong: Mapped[JsonObject]
    positions: Mapped[JsonList] = mapped_column(deferred=True)
    states: Mapped[bytes] = mapped_column(deferred=True)
