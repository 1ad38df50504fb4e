from typing import Annotated

from fastapi import Depends, Request

from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import Delivery, Event, Webhook
from app.core.kit.errors import NotFound
from app.core.kit.lookup import LARGEST_ID, Db, from_path
from app.core.kit.races import rely_on


def _webhook(request: Request, session: Db, webhook_id: int) -> Webhook:
    """Find a webhook. One for all projects is not there for anyone who is limited to some."""
    webhook = session.get(Webhook, webhook_id) if 0 <= webhook_id <= LARGEST_ID else None
    if webhook is None or not request.state.actor.enter(webhook.project_id):
        raise NotFound(f"There is no webhook {webhook_id}.")
    if webhook.project_id:
        request.state.project = session.get(Project, webhook.project_id)
    rely_on(session, webhook)
    return webhook


def _delivery(request: Request, delivery: Annotated[Delivery, from_path(Delivery, "delivery_id")]) -> Delivery:
    if not request.state.actor.sees(delivery.webhook.project_id):
        raise NotFound(f"There is no delivery {delivery.id}.")
    return delivery


PathWebhook = Annotated[Webhook, Depends(_webhook)]
PathDelivery = Annotated[Delivery, Depends(_delivery)]
PathEvent = Annotated[Event, from_path(Event, "event_id")]
