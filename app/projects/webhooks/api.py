from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import DeliveryStatus, Event
from app.core.kit.access import Admin, ServerAdmin, Viewer, api_router
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Page, Paged, page_of
from app.projects.webhooks import service
from app.projects.webhooks.events import EventType
from app.projects.webhooks.lookup import PathDelivery, PathEvent, PathWebhook
from app.projects.webhooks.messages import data_of
from app.projects.webhooks.schemas import (
    DeliveryOut,
    EventOut,
    NewWebhook,
    WebhookChanges,
    WebhookOut,
    WebhookWithSecret,
)

router = api_router("Webhooks")


def _event_out(event: Event, project: Project) -> EventOut:
    return EventOut.model_validate(event).model_copy(update={"data": data_of(event, project)})


@router.post("/projects/{slug}/webhooks", status_code=201)
def create_webhook(actor: Admin, session: Db, project: PathProject, new: NewWebhook) -> WebhookWithSecret:
    """Add a webhook, and get its secret this once."""
    return WebhookWithSecret.model_validate(service.create_webhook(session, actor, project, new))


@router.get("/projects/{slug}/webhooks")
def list_webhooks(_: Admin, session: Db, project: PathProject, window: Paged) -> Page[WebhookOut]:
    """List a project's webhooks."""
    return page_of(session, service.webhooks_of(project), window).map(WebhookOut.model_validate)


@router.post("/webhooks", status_code=201)
def create_webhook_for_all_projects(actor: ServerAdmin, session: Db, new: NewWebhook) -> WebhookWithSecret:
    """Add a webhook that is told of every project's events, and get its secret this once."""
    return WebhookWithSecret.model_validate(service.create_webhook(session, actor, None, new))


@router.get("/webhooks")
def list_webhooks_for_all_projects(_: ServerAdmin, session: Db, window: Paged) -> Page[WebhookOut]:
    """List the webhooks that are told of every project's events."""
    return page_of(session, service.webhooks_of(None), window).map(WebhookOut.model_validate)


@router.get("/webhooks/{webhook_id}")
def read_webhook(_: Admin, webhook: PathWebhook) -> WebhookOut:
    """Read a webhook."""
    return WebhookOut.model_validate(webhook)


@router.patch("/webhooks/{webhook_id}")
def change_webhook(actor: Admin, session: Db, webhook: PathWebhook, changes: WebhookChanges) -> WebhookOut:
    """Change a webhook's name, URL, format or events."""
    return WebhookOut.model_validate(service.change_webhook(session, actor, webhook, changes))


@router.delete("/webhooks/{webhook_id}", status_code=204)
def delete_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> None:
    """Delete a webhook and its delivery log."""
    service.delete_webhook(session, actor, webhook)


@router.post("/webhooks/{webhook_id}/pause")
def pause_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> WebhookOut:
    """Stop sending to a webhook; events that happen meanwhile are never sent to it."""
    return WebhookOut.model_validate(service.pause(session, actor, webhook))


@router.post("/webhooks/{webhook_id}/resume")
def resume_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> WebhookOut:
    """Send to a paused or disabled webhook again."""
    return WebhookOut.model_validate(service.resume(session, actor, webhook))


@router.post("/webhooks/{webhook_id}/rotate-secret")
def rotate_webhook_secret(actor: Admin, session: Db, webhook: PathWebhook) -> WebhookWithSecret:
    """Replace a webhook's secret, and get the new one; both sign for a day."""
    return WebhookWithSecret.model_validate(service.rotate_secret(session, actor, webhook))


@router.post("/webhooks/{webhook_id}/test", status_code=201)
def test_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> DeliveryOut:
    """Queue a test message, which is tried once."""
    return DeliveryOut.model_validate(service.send_test(session, actor, webhook))


@router.get("/webhooks/{webhook_id}/deliveries")
def list_deliveries(
    _: Admin,
    session: Db,
    webhook: PathWebhook,
    window: Paged,
    status: DeliveryStatus | None = None,
    failing: bool = False,
) -> Page[DeliveryOut]:
    """List a webhook's deliveries with their attempts, newest first; `failing` keeps failed and retrying ones."""
    return page_of(session, service.deliveries_of(webhook, status, failing=failing), window).map(
        DeliveryOut.model_validate
    )


@router.get("/deliveries/{delivery_id}")
def read_delivery(_: Admin, delivery: PathDelivery) -> DeliveryOut:
    """Read a delivery and its attempts."""
    return DeliveryOut.model_validate(delivery)


@router.post("/deliveries/{delivery_id}/replay", status_code=201)
def replay_delivery(_: Admin, session: Db, delivery: PathDelivery) -> DeliveryOut:
    """Send a finished delivery's event again, as a new delivery with the same message id."""
    return DeliveryOut.model_validate(service.replay(session, delivery))


@router.post("/deliveries/{delivery_id}/retry")
def retry_delivery(_: Admin, session: Db, delivery: PathDelivery) -> DeliveryOut:
    """Make a pending delivery's next attempt now."""
    return DeliveryOut.model_validate(service.retry_now(session, delivery))


@router.get("/projects/{slug}/events")
def list_events(
    _: Viewer, session: Db, project: PathProject, window: Paged, type: EventType | None = None
) -> Page[EventOut]:
    """List what has happened in a project, newest first, whether or not a webhook was told."""
    return page_of(session, service.events_of(project, type), window).map(lambda event: _event_out(event, project))


@router.get("/events/{event_id}")
def read_event(_: Viewer, session: Db, event: PathEvent) -> EventOut:
    """Read an event."""
    return _event_out(event, project_of(session, event))
