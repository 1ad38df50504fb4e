from typing import Annotated

from fastapi import Depends, Request

from app.core.db.tables.webhooks import Delivery, Event, Webhook
from app.core.kit.errors import NotFound
from app.core.kit.lookup import from_path


def _delivery(request: Request, delivery: Annotated[Delivery, from_path(Delivery, "delivery_id")]) -> Delivery:
    """Hide a delivery to a webhook for all projects from anyone who is limited to some."""
    if not request.state.actor.sees(delivery.webhook.project_id):
        raise NotFound(f"There is no delivery {delivery.id}.")
    return delivery


PathWebhook = Annotated[Webhook, from_path(Webhook, "webhook_id")]
PathDelivery = Annotated[Delivery, Depends(_delivery)]
PathEvent = Annotated[Event, from_path(Event, "event_id")]
