from typing import Annotated

from app.core.db.tables.webhooks import Delivery, Event, Webhook
from app.core.kit.lookup import from_path

PathWebhook = Annotated[Webhook, from_path(Webhook, "webhook_id")]
PathDelivery = Annotated[Delivery, from_path(Delivery, "delivery_id")]
PathEvent = Annotated[Event, from_path(Event, "event_id")]
