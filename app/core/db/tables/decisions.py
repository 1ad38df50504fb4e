"""What production decided."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, Boolean, ForeignKey, Index, Text, UniqueConstraint, func
from sqlalchemy.orm import Mapped, column_property, mapped_column

from app.core.db.tables.base import NEW_IDS, Base, BigId, JsonList, JsonObject, JsonText, OneOf, ProjectRecord
from jevboard.evals.applying import Reason


class Decision(Base):
    """One reply from production, under the caller's `key`. `answers`, `predicted`, `state` and `meta` are JSON text.

    `reason`, `confidence` and `predicted` are what the server made of it under `revision`, and `acted` what the caller
    says that it did. `ordinal` numbers a channel's decisions that have a revision, as they arrive and with no gaps.
    Several decisions may share a `key`, as the messages of one ticket do.
    """

    __tablename__ = "decisions"
    __table_args__ = (
        Index(None, "project_id", "key"),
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
    group: Mapped[int | None]  # the place of its group's gate among the revision's leading gates. It outlives `meta`.
    acted: Mapped[bool | None] = mapped_column()
    # Whether the service acted on it: the caller's word, or else the server's verdict. Counts and audits go by this.
    acted_on: Mapped[bool] = column_property(func.coalesce(acted, reason == Reason.CONFIDENT, type_=Boolean))
    reworded: Mapped[bool]  # it asked another wording than its channel served, and so has no revision
    wording: Mapped[str | None]  # for a span with no revision, the digest of what it asked
    predicted: Mapped[str] = mapped_column(Text)
    outcome: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    # Whether its outcome differs from an answer that decides the row. None if they were not compared.
    contradicted: Mapped[bool | None]
    answers: Mapped[str] = mapped_column(Text)
    meta: Mapped[str | None] = mapped_column(Text)
    state: Mapped[str | None] = mapped_column(Text)


class AskedWording(ProjectRecord):
    """The questions that a channel's spans asked under no revision. `model` is the name that the newest asked for."""

    __tablename__ = "asked_wordings"

    channel: Mapped[str]
    digest: Mapped[str]
    questions: Mapped[JsonObject]
    model: Mapped[str | None]
    decisions: Mapped[int] = mapped_column(BigInteger)
    last_at: Mapped[datetime]


class IndexSegment(Base):
    """A range of decisions' ids in `app.monitoring.decisions.text_index`. `changes` counts removals of their text."""

    __tablename__ = "decision_segments"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    changes: Mapped[int]
    indexed: Mapped[bool]


class IndexShard(Base):
    """Some of an indexed segment's masks. They are stored in shards so that a search reads only a few."""

    __tablename__ = "decision_shards"

    segment: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    masks: Mapped[bytes]


class DailyTraffic(Base):
    """A UTC day's decisions under one revision (0 for none) and answering model (empty for none). It outlives them.

    It changes in the transaction that stores them. `counts` is as `app.monitoring.decisions.tallies.Tally` writes it.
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
    """What is known of a channel's traffic as it arrives.

    Its times are those at which decisions were made, but never later than they arrived.
    """

    __tablename__ = "decision_streams"
    __table_args__ = (UniqueConstraint("project_id", "channel"), NEW_IDS)

    channel: Mapped[str]
    ordinal: Mapped[int] = mapped_column(BigInteger, default=0)  # the last that was given out
    last_at: Mapped[datetime | None]
    spells: Mapped[JsonList] = mapped_column(default=list, server_default="[]")  # of traffic, between long silences
    silent_after: Mapped[datetime | None]  # from then on the channel has no traffic, unless a newer decision comes
    model: Mapped[str | None]  # the version that answered the newest decision to name one
    model_at: Mapped[datetime | None]
    senders: Mapped[JsonObject] = mapped_column(default=dict, server_default="{}")  # as `note_sender` writes them

    # The rest is about the decisions under this revision, which was live when the last of them came.
    revision: Mapped[int | None]
    other_model: Mapped[str | None]  # a version that answered recently, and that the revision was not measured on
    other_model_at: Mapped[datetime | None]
    measured_since: Mapped[int] = mapped_column(default=0)  # decisions made since then, with no such version
    watch_from: Mapped[datetime | None]  # an older decision says nothing of how the traffic is now
    filling: Mapped[JsonList] = mapped_column(default=list)  # the window that is not full yet
    filling_to: Mapped[datetime | None]
    windows: Mapped[JsonList] = mapped_column(default=list, deferred=True)  # the latest full ones, oldest first
    looks: Mapped[int] = mapped_column(default=0)
    usual_mix: Mapped[JsonObject | None] = mapped_column(JsonText, deferred=True)  # counts by question and answer
    shifted: Mapped[JsonObject] = mapped_column(default=dict, server_default="{}")  # as `traffic.Finding` has it
