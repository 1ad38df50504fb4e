"""Events and their deliveries."""

from datetime import datetime
from typing import Any
from uuid import uuid4

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.tables.base import NEW_IDS, JsonList, JsonObject, JsonText, ProjectRecord, Record


class Webhook(ProjectRecord):
    """`url` and `secret` are credentials: only `host` may be shown. `events` is None for all, future kinds included.

    `status` is `active`, `paused` by an admin, or `disabled` by a reply of 410.
    """

    __tablename__ = "webhooks"

    name: Mapped[str]
    url: Mapped[str]
    host: Mapped[str]
    secret: Mapped[str]
    format: Mapped[str]
    events: Mapped[list[Any] | None] = mapped_column(JsonText)
    status: Mapped[str] = mapped_column(default="active")
    hold_until: Mapped[datetime | None]  # from the receiver's last Retry-After
    author: Mapped[str]


class Event(ProjectRecord):
    """Append-only. `message_id` is the webhook-id of every attempt to send it, and `path` the page it is about."""

    __tablename__ = "events"
    __table_args__ = (UniqueConstraint("project_id", "once"), NEW_IDS)

    type: Mapped[str]
    message_id: Mapped[str] = mapped_column(default=lambda: f"msg_{uuid4().hex}")
    title: Mapped[str]
    lines: Mapped[JsonList]
    path: Mapped[str]
    data: Mapped[JsonObject]
    once: Mapped[str | None]


class Attempt(Record):
    """`error` is None where it succeeded. `reply` is the start of what the receiver said, without credentials."""

    __tablename__ = "delivery_attempts"

    delivery_id: Mapped[int] = mapped_column(ForeignKey("deliveries.id", ondelete="CASCADE"), index=True)
    status_code: Mapped[int | None]
    error: Mapped[str | None]
    reply: Mapped[str]
    seconds: Mapped[float]


class Delivery(ProjectRecord):
    """One event on its way to one webhook. `kind` is `event`, `replay` or `test`.

    `status` is `pending` for as long as there is a `next_attempt_at`, and then `delivered` or `failed`.
    """

    __tablename__ = "deliveries"

    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"), index=True)
    event_id: Mapped[int] = mapped_column(ForeignKey("events.id", ondelete="CASCADE"), index=True)
    kind: Mapped[str]
    status: Mapped[str] = mapped_column(default="pending")
    next_attempt_at: Mapped[datetime | None] = mapped_column(index=True)

    webhook: Mapped[Webhook] = relationship()
    event: Mapped[Event] = relationship()
    attempts: Mapped[list[Attempt]] = relationship(order_by=Attempt.id, passive_deletes="all")

    @property
    def type(self) -> str:
        return self.event.type

    @property
    def message_id(self) -> str:
        return self.event.message_id
