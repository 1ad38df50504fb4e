"""What was published, and where it is served."""

import json
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import NEW_IDS, Base, JsonText, OneOf, ProjectRecord

PRODUCTION = "production"


class Revision(ProjectRecord):
    """A published file, which never changes. `content` is its exact bytes. An imported revision has no run or goal."""

    __tablename__ = "revisions"
    __table_args__ = (UniqueConstraint("project_id", "number"), NEW_IDS)

    number: Mapped[int]
    content: Mapped[bytes]
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"), index=True)
    goal: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    note: Mapped[str]
    author: Mapped[str]

    @cached_property
    def document(self) -> dict[str, Any]:
        return dict(json.loads(self.content))


class Pause(ProjectRecord):
    """A time in which a channel served no gates. It is kept, since decisions that were made in it may arrive later."""

    __tablename__ = "pauses"

    channel: Mapped[str]
    author: Mapped[str]
    note: Mapped[str]
    resumed_at: Mapped[datetime | None]
    resumed_by: Mapped[str | None]
    resumed_revision: Mapped[int | None]  # which the channel served then


class Channel(ProjectRecord):
    __tablename__ = "channels"
    __table_args__ = (UniqueConstraint("project_id", "name"), NEW_IDS)

    name: Mapped[str]
    revision_id: Mapped[int] = mapped_column(ForeignKey("revisions.id", ondelete="CASCADE"))
    moved_at: Mapped[datetime]

    revision: Mapped[Revision] = relationship(lazy="joined")
    pause: Mapped[Pause | None] = relationship(
        primaryjoin="(foreign(Pause.project_id) == Channel.project_id) & (foreign(Pause.channel) == Channel.name)"
        " & Pause.resumed_at.is_(None)",
        lazy="joined",
        viewonly=True,
    )


class MoveKind(StrEnum):
    PUBLISH = "publish"
    IMPORT = "import"
    PROMOTE = "promote"
    ROLLBACK = "rollback"
    REMOVE = "remove"  # its revision is the one that the channel served last


class ChannelMove(ProjectRecord):
    """A line of a channel's history, which is only ever added to."""

    __tablename__ = "channel_moves"

    channel: Mapped[str]
    revision: Mapped[int]
    previous: Mapped[int | None]
    action: Mapped[MoveKind] = mapped_column(OneOf(MoveKind))
    author: Mapped[str]


class Fetch(Base):
    """The last time, to the minute, that one token or user fetched a channel. `key` is the actor's."""

    __tablename__ = "fetches"

    channel_id: Mapped[int] = mapped_column(ForeignKey("channels.id", ondelete="CASCADE"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    fetcher: Mapped[str]
    revision: Mapped[int]
    paused: Mapped[bool] = mapped_column(default=False, server_default=false())
    fetched_at: Mapped[datetime]
    client: Mapped[str | None]  # such as `python 1.1.0`, where it was one of Jevboard's own
