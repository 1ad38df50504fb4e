"""Managing webhooks and their deliveries."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Select, delete, exists, func, or_, select
from sqlalchemy.orm import Session, joinedload, selectinload

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import (
    ACTIVE,
    RETRYING,
    Delivery,
    DeliveryKind,
    DeliveryStatus,
    Event,
    Webhook,
    WebhookStatus,
)
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.projects.webhooks.addresses import parse_url, permitted_addresses
from app.projects.webhooks.events import MEANINGS, EventType, dispatch
from app.projects.webhooks.schemas import NewWebhook, WebhookChanges

TEST = "webhook.test"
_SECRET_OVERLAP = timedelta(days=1)


def create_webhook(session: Session, actor: Actor, project: Project | None, new: NewWebhook) -> Webhook:
    """Add a webhook to a project, or with none to all of them."""
    host = checked_host(session, new.url)
    webhook = Webhook(
        project_id=project and project.id,
        name=new.name or host,
        url=new.url,
        host=host,
        secret=_new_secret(),
        format=new.format,
        events=in_order(new.events),
        author=actor.name,
    )
    session.add(webhook)
    session.flush()
    _audit(session, actor, "created", webhook)
    return webhook


def change_webhook(session: Session, actor: Actor, webhook: Webhook, changes: WebhookChanges) -> Webhook:
    host = checked_host(session, changes.url) if changes.url else webhook.host
    webhook.name, webhook.format = changes.name or webhook.name, changes.format or webhook.format
    if changes.url:
        webhook.name = host if webhook.name == webhook.host else webhook.name
        webhook.url, webhook.host, webhook.hold_until = changes.url, host, None
    if "events" in changes.model_fields_set:
        webhook.events = in_order(changes.events)
    _audit(session, actor, "changed", webhook)
    return webhook


def rotate_secret(session: Session, actor: Actor, webhook: Webhook) -> Webhook:
    """Give a webhook a new secret. The old one signs as well for a day, so that the receiver can change over."""
    lock(session, webhook)
    webhook.old_secret, webhook.old_secret_until = webhook.secret, now() + _SECRET_OVERLAP
    webhook.secret = _new_secret()
    _audit(session, actor, "secret_rotated", webhook)
    return webhook


def pause(session: Session, actor: Actor, webhook: Webhook) -> Webhook:
    if webhook.status == WebhookStatus.ACTIVE:
        webhook.status = WebhookStatus.PAUSED
        _audit(session, actor, "paused", webhook)
    return webhook


def resume(session: Session, actor: Actor, webhook: Webhook) -> Webhook:
    if webhook.status != WebhookStatus.ACTIVE:
        webhook.status, webhook.hold_until = WebhookStatus.ACTIVE, None
        _audit(session, actor, "resumed", webhook)
    return webhook


def delete_webhook(session: Session, actor: Actor, webhook: Webhook) -> None:
    _audit(session, actor, "deleted", webhook)
    session.execute(delete(Webhook).where(Webhook.id == webhook.id))


def send_test(session: Session, actor: Actor, webhook: Webhook) -> Delivery:
    """Queue a test message. Every message names a project, so a webhook for all projects is sent the oldest's."""
    lock(session, webhook)
    if not (project_id := webhook.project_id or session.scalar(select(func.min(Project.id)).where(~Project.hidden))):
        raise Conflict("Every message is about a project, and there is none yet. Make one first.")
    event = Event(
        project_id=project_id,
        type=TEST,
        title="This is a test from Jevboard",
        lines=[f"{actor.name} sent it to try the webhook {webhook.name}. Nothing needs attention."],
        path=f"/webhooks/{webhook.id}",
        data={"webhook_id": webhook.id},
    )
    session.add(event)
    return dispatch(session, webhook, event, DeliveryKind.TEST)


def replay(session: Session, delivery: Delivery) -> Delivery:
    """Send a finished delivery's event again, under the same message id."""
    webhook = delivery.webhook
    lock(session, webhook)
    if delivery.kind == DeliveryKind.TEST:
        return dispatch(session, webhook, delivery.event, DeliveryKind.TEST)
    if delivery.status == DeliveryStatus.PENDING:
        raise Conflict("This delivery is still being tried. Use retry to make its next attempt now.")
    _require_active(webhook)
    if later := _later_news(session, delivery):
        raise Conflict(f'A later message has arrived, "{later.title}", and this one would undo it. Replay that one.')
    return dispatch(session, webhook, delivery.event, DeliveryKind.REPLAY)


def retry_now(session: Session, delivery: Delivery) -> Delivery:
    """Bring a pending delivery's next attempt forward, whatever wait the receiver asked for."""
    lock(session, delivery.webhook)
    session.refresh(delivery)
    if delivery.status != DeliveryStatus.PENDING:
        raise Conflict(f"This delivery has finished: its status is {delivery.status}. Replay it to send it again.")
    _require_active(delivery.webhook)
    delivery.next_attempt_at, delivery.webhook.hold_until = delivery.created_at, None
    return delivery


def webhooks_of(project: Project | None) -> Select[Webhook]:
    """Select a project's own webhooks, or with none the webhooks for all projects."""
    return select(Webhook).filter_by(project_id=project and project.id).order_by(Webhook.id)


def failing_webhooks() -> Select[Webhook]:
    """Select the webhooks that are disabled, are retrying a delivery, or gave up on their last. Tests do not count."""
    own = Delivery.webhook_id == Webhook.id, Delivery.kind != DeliveryKind.TEST
    last = select(Delivery.status).where(*own).order_by(Delivery.id.desc()).limit(1).scalar_subquery()
    failing = or_(exists().where(*own, RETRYING), last == DeliveryStatus.FAILED)
    return select(Webhook).where(or_(ACTIVE & failing, Webhook.status == WebhookStatus.DISABLED)).order_by(Webhook.id)


def deliveries_of(webhook: Webhook, status: DeliveryStatus | None = None, *, failing: bool = False) -> Select[Delivery]:
    """Select a webhook's deliveries, newest first. `failing` keeps those that failed or are being retried."""
    query = _deliveries().where(Delivery.webhook_id == webhook.id).order_by(Delivery.id.desc())
    if failing:
        query = query.where(or_(Delivery.status == DeliveryStatus.FAILED, RETRYING))
    return query.where(Delivery.status == status) if status else query


def last_deliveries(session: Session, webhooks: Sequence[Webhook]) -> dict[int, Delivery]:
    """Find each webhook's newest delivery, by the webhook's id."""
    theirs = Delivery.webhook_id.in_([webhook.id for webhook in webhooks])
    newest = select(func.max(Delivery.id)).where(theirs).group_by(Delivery.webhook_id)
    return {delivery.webhook_id: delivery for delivery in session.scalars(_deliveries().where(Delivery.id.in_(newest)))}


def events_of(project: Project, type: EventType | None = None) -> Select[Event]:
    """Select a project's events, newest first. Tests are only in their webhook's log."""
    wanted = Event.type == type if type else Event.type != TEST
    return select(Event).where(Event.project_id == project.id, wanted).order_by(Event.id.desc())


def _later_news(session: Session, delivery: Delivery) -> Event | None:
    """Find the newest message about any of the same things that has reached the webhook since this one's event."""
    event, about = delivery.event, set(delivery.event.about)
    arrived = select(Delivery.event_id).filter_by(webhook_id=delivery.webhook_id, status=DeliveryStatus.DELIVERED)
    later = select(Event).where(Event.id.in_(arrived), Event.id > event.id).order_by(Event.id.desc())
    later = later.where(Event.project_id == event.project_id)
    if event.type != EventType.CHECK_INCONCLUSIVE:  # a check that cannot tell leaves a failure as it was
        later = later.where(Event.type != EventType.CHECK_INCONCLUSIVE)
    return (
        next((each for each in session.scalars(later).all() if about.intersection(each.about)), None) if about else None
    )


def _deliveries() -> Select[Delivery]:
    return select(Delivery).options(joinedload(Delivery.event), selectinload(Delivery.attempts))


def _require_active(webhook: Webhook) -> None:
    if webhook.status != WebhookStatus.ACTIVE:
        raise Conflict(f"The webhook is {webhook.status}. Resume it first.")


def checked_host(session: Session, address: str) -> str:
    """Check an address, and return its host. A name that does not resolve yet passes: every attempt judges it again.

    A session looks a host up once, so a caller with many addresses can check them all before it takes a lock.
    """
    url, checked = parse_url(address), session.info.setdefault(checked_host, set())
    if url.host not in checked:
        permitted_addresses(url)
        checked.add(url.host)
    return url.netloc.decode()


def in_order(events: list[EventType] | None) -> list[EventType] | None:
    return None if events is None else [type for type in MEANINGS if type in events]


def _new_secret() -> str:
    return "whsec_" + b64encode(secrets.token_bytes(33)).decode()


def _audit(session: Session, actor: Actor, action: str, webhook: Webhook) -> None:
    detail = f"Webhook {webhook.id} ({webhook.name}), to {webhook.host}"
    log_activity(session, actor, f"webhook.{action}", detail, session.get(Project, webhook.project_id or 0))
