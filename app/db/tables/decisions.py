"""What production decided."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import NEW_IDS, Base, BigId, JsonList, JsonObject, JsonText, OneOf, ProjectRecord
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
