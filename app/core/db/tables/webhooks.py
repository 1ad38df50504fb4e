"""Events and their deliveries."""

from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, ForeignKey, exists
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import JsonList, JsonObject, JsonText, OneOf, ProjectRecord, Record, now


class WebhookFormat(StrEnum):
    STANDARD = "standard"
    SLACK = "slack"
    DISCORD = "discord"
    TEAMS = "teams"


class WebhookStatus(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"  # by an admin
    DISABLED = "disabled"  # by a receiver that says it is gone


class DeliveryKind(StrEnum):
    EVENT = "event"
    REPLAY = "replay"
    TEST = "test"


class DeliveryStatus(StrEnum):
    PENDING = "pending"  # for as long as there is a next attempt
    DELIVERED = "delivered"
    FAILED = "failed"
    SUPERSEDED = "superseded"  # dropped, since later news of the same thing has arrived


class Webhook(Record):
    """A receiver of events. `url` and `secret` are credentials: only `host` may be shown.

    `project_id` is None for all projects, and `events` is None for all kinds, future ones included.
    """

    __tablename__ = "webhooks"

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), index=True)
    name: Mapped[str]
    url: Mapped[str]
    url_variable: Mapped[str | None]  # the name that stands for `url` in a file of projects
    host: Mapped[str]
    secret: Mapped[str]
    old_secret: Mapped[str | None]
    old_secret_until: Mapped[datetime | None]
    format: Mapped[WebhookFormat] = mapped_column(OneOf(WebhookFormat))
    events: Mapped[list[Any] | None] = mapped_column(JsonText)
    status: Mapped[WebhookStatus] = mapped_column(OneOf(WebhookStatus), default=WebhookStatus.ACTIVE)
    hold_until: Mapped[datetime | None]  # from the receiver's last Retry-After
    author: Mapped[str]

    @property
    def secrets(self) -> list[str]:
        """The secrets that sign now, the newest first."""
        overlapping = self.old_secret_until and self.old_secret_until > now()
        return [self.secret, self.old_secret] if overlapping and self.old_secret else [self.secret]

    def wants(self, type: str) -> bool:
        return self.events is None or type in self.events


ACTIVE = Webhook.status == WebhookStatus.ACTIVE


def hearing(project_id: int) -> ColumnElement[bool]:
    """Select the active webhooks that are told of a project's events."""
    return ACTIVE & (Webhook.project_id.is_(None) | (Webhook.project_id == project_id))


class Event(ProjectRecord):
    """Something that happened in a project. It never changes.

    `message_id` is the webhook-id of every attempt to send it, and `path` the page that it is about.
    `about` names the things whose state it tells. No webhook is sent it after a later event about one of them.
    """

    __tablename__ = "events"

    type: Mapped[str]
    message_id: Mapped[str] = mapped_column(default=lambda: f"msg_{uuid4().hex}")
    title: Mapped[str]
    lines: Mapped[JsonList]
    path: Mapped[str]
    data: Mapped[JsonObject]
    about: Mapped[JsonList] = mapped_column(default=list)


class Attempt(Record):
    """One try at a delivery. `error` is None if it succeeded; `reply` starts the answer, without credentials."""

    __tablename__ = "delivery_attempts"

    delivery_id: Mapped[int] = mapped_column(ForeignKey("deliveries.id", ondelete="CASCADE"), index=True)
    status_code: Mapped[int | None]
    error: Mapped[str | None]
    reply: Mapped[str]
    seconds: Mapped[float]


class Delivery(ProjectRecord):
    """One event on its way to one webhook. Its project is the event's."""

    __tablename__ = "deliveries"

    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"), index=True)
    event_id: Mapped[int] = mapped_column(ForeignKey("events.id", ondelete="CASCADE"), index=True)
    kind: Mapped[DeliveryKind] = mapped_column(OneOf(DeliveryKind))
    status: Mapped[DeliveryStatus] = mapped_column(OneOf(DeliveryStatus), default=DeliveryStatus.PENDING)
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


RETRYING = (Delivery.status == DeliveryStatus.PENDING) & exists().where(Attempt.delivery_id == Delivery.id)
