import json
from typing import Any, Literal

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import ACTIVE, DeliveryStatus, Webhook
from app.core.jobs.status import worker_alive
from app.core.kit.access import Admin, ServerAdmin, Viewer, page_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render, show_once
from app.projects.webhooks import service
from app.projects.webhooks.events import MEANINGS, EventType
from app.projects.webhooks.lookup import PathDelivery, PathWebhook
from app.projects.webhooks.messages import FORMAT_NAMES, body_of
from app.projects.webhooks.schemas import NewWebhook, WebhookChanges
from jevboard.errors import InputError

router = page_router()

_CHOICES: dict[str, Any] = {"meanings": MEANINGS, "formats": FORMAT_NAMES}


@router.get("/projects/{slug}/webhooks")
def webhooks_page(request: Request, _: Admin, session: Db, project: PathProject) -> Response:
    return _webhooks(request, session, project)


@router.post("/projects/{slug}/webhooks")
def create_webhook(request: Request, actor: Admin, session: Db, project: PathProject, form: Typed) -> Response:
    return _create(request, actor, session, project, form)


@router.get("/admin/webhooks")
def webhooks_for_all_projects_page(request: Request, _: ServerAdmin, session: Db) -> Response:
    return _webhooks(request, session, None)


@router.post("/admin/webhooks")
def create_webhook_for_all_projects(request: Request, actor: ServerAdmin, session: Db, form: Typed) -> Response:
    return _create(request, actor, session, None, form)


@router.get("/webhooks/{webhook_id}")
def webhook_page(
    request: Request,
    _: Admin,
    session: Db,
    webhook: PathWebhook,
    window: Paged,
    status: DeliveryStatus | None = None,
) -> Response:
    return _webhook(request, session, webhook, window, status)


@router.post("/webhooks/{webhook_id}")
def change_webhook(request: Request, actor: Admin, session: Db, webhook: PathWebhook, form: Typed) -> Response:
    try:
        service.change_webhook(session, actor, webhook, parse(WebhookChanges, form, events=_events(form)))
    except InputError as error:
        return _webhook(request, session, webhook, Window(), None, error)
    return redirect(f"/webhooks/{webhook.id}", "Saved.")


@router.post("/webhooks/{webhook_id}/test")
def test_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> Response:
    service.send_test(session, actor, webhook)
    return redirect(f"/webhooks/{webhook.id}")


@router.post("/webhooks/{webhook_id}/pause")
def pause_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> Response:
    service.pause(session, actor, webhook)
    return redirect(f"/webhooks/{webhook.id}")


@router.post("/webhooks/{webhook_id}/resume")
def resume_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> Response:
    service.resume(session, actor, webhook)
    return redirect(f"/webhooks/{webhook.id}", "Resumed.")


@router.post("/webhooks/{webhook_id}/rotate-secret")
def rotate_secret(actor: Admin, session: Db, webhook: PathWebhook) -> Response:
    return show_once(f"/webhooks/{webhook.id}", secret=service.rotate_secret(session, actor, webhook).secret)


@router.post("/webhooks/{webhook_id}/delete")
def delete_webhook(actor: Admin, session: Db, webhook: PathWebhook) -> Response:
    project = session.get(Project, webhook.project_id or 0)
    service.delete_webhook(session, actor, webhook)
    return redirect(_list_path(project), f"Deleted the webhook {webhook.name}.")


@router.get("/deliveries/{delivery_id}")
def delivery_page(request: Request, _: Admin, session: Db, delivery: PathDelivery) -> Response:
    body = json.loads(body_of(delivery.event, project_of(session, delivery), delivery.webhook.format))
    return render(
        request, "projects/webhooks/delivery.html", delivery=delivery, webhook=delivery.webhook, body=body, now=now()
    )


@router.post("/deliveries/{delivery_id}/replay")
def replay_delivery(_: Admin, session: Db, delivery: PathDelivery) -> Response:
    service.replay(session, delivery)
    return redirect(f"/webhooks/{delivery.webhook_id}")


@router.post("/deliveries/{delivery_id}/retry")
def retry_delivery(_: Admin, session: Db, delivery: PathDelivery) -> Response:
    service.retry_now(session, delivery)
    return redirect(f"/webhooks/{delivery.webhook_id}")


@router.get("/projects/{slug}/events")
def events_page(
    request: Request, _: Viewer, session: Db, project: PathProject, window: Paged, type: EventType | Literal[""] = ""
) -> Response:
    events = page_of(session, service.events_of(project, type or None), window)
    return render(request, "projects/webhooks/events.html", events=events, window=window, type=type, **_CHOICES)


def _events(form: FormData) -> list[EventType] | None:
    chosen = [type for type in MEANINGS if text_of(form, type)]
    if not chosen:
        raise InputError("Choose at least one event.")
    return None if len(chosen) == len(MEANINGS) else chosen


def _create(request: Request, actor: Actor, session: Session, project: Project | None, form: FormData) -> Response:
    try:
        webhook = service.create_webhook(session, actor, project, parse(NewWebhook, form, events=_events(form)))
    except InputError as error:
        return _webhooks(request, session, project, error)
    return show_once(f"/webhooks/{webhook.id}", secret=webhook.secret)


def _list_path(project: Project | None) -> str:
    return f"/projects/{project.slug}/webhooks" if project else "/admin/webhooks"


def _webhooks(request: Request, session: Session, project: Project | None, error: InputError | None = None) -> Response:
    webhooks = session.scalars(service.webhooks_of(project)).all()
    shared = session.scalars(service.webhooks_of(None).where(ACTIVE)).all() if project else []
    listed = {"webhooks": webhooks, "last": service.last_deliveries(session, webhooks), "shared": len(shared)}
    return render(request, "projects/webhooks/list.html", error, path=_list_path(project), **listed, **_CHOICES)


def _webhook(
    request: Request,
    session: Session,
    webhook: Webhook,
    window: Window,
    status: DeliveryStatus | None,
    error: InputError | None = None,
) -> Response:
    failing = status == DeliveryStatus.FAILED
    listed = service.deliveries_of(webhook, None if failing else status, failing=failing)
    log = {"deliveries": page_of(session, listed, window), "status": status}
    state = {"working": worker_alive(session), "now": now()}
    return render(
        request, "projects/webhooks/webhook.html", error, webhook=webhook, window=window, **log, **state, **_CHOICES
    )
