from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from app.core.db.tables.webhooks import DeliveryKind, DeliveryStatus, WebhookFormat, WebhookStatus
from app.core.kit.inputs import Body, Name, Shown
from app.projects.webhooks.events import EventType

Url = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
Events = Annotated[list[EventType], Field(min_length=1, max_length=50)]


class NewWebhook(Body):
    url: Url = Field(description="Where to send. It is never shown again.", examples=["https://example.com/hooks/jev"])
    format: WebhookFormat = WebhookFormat.STANDARD
    events: Events | None = Field(None, description="Leave it out for every event, kinds added later included.")
    name: Name | None = Field(None, description="The URL's host by default.")


class WebhookChanges(Body):
    url: Url | None = None
    format: WebhookFormat | None = None
    events: Events | None = Field(None, description="Null means every event. Leave it out to keep the choice.")
    name: Name | None = None


class WebhookOut(Shown):
    id: int
    project_id: int | None = Field(description="Null for all projects.")
    name: str
    host: str = Field(description="All that is shown of the URL.")
    format: WebhookFormat
    events: list[EventType] | None = Field(description="Null for every event.")
    status: WebhookStatus = Field(description="A reply of 410, or Discord's 404, disables it.")
    author: str
    created_at: datetime


class WebhookWithSecret(WebhookOut):
    secret: str = Field(description="Verifies signatures. It is never shown again.")


class AttemptOut(Shown):
    created_at: datetime
    status_code: int | None
    error: str | None = Field(description="Null if it succeeded.")
    reply: str = Field(description="The start of the receiver's reply.")
    seconds: float


class DeliveryOut(Shown):
    id: int
    webhook_id: int
    event_id: int
    type: str
    message_id: str = Field(description="The `webhook-id` header.")
    kind: DeliveryKind
    status: DeliveryStatus
    attempts: list[AttemptOut]
    next_attempt_at: datetime | None
    created_at: datetime


class EventOut(Shown):
    id: int
    type: str
    message_id: str = Field(description="The `webhook-id` header.")
    data: dict[str, Any] = Field(description="As a webhook in the standard format receives it.")
    created_at: datetime
