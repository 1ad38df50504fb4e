"""Attempting deliveries. The time of the next attempt is in our table, so a restart loses none."""

import logging
import random
import time
from datetime import timedelta

from sqlalchemy import Select, or_, select, update
from sqlalchemy.orm import Session, joinedload

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.webhooks import (
    ACTIVE,
    Attempt,
    Delivery,
    DeliveryKind,
    DeliveryStatus,
    Webhook,
    WebhookFormat,
    WebhookStatus,
)
from app.core.jobs.registry import GAVE_UP, Turn, reconciler, task
from app.core.kit.lookup import project_of
from app.projects.webhooks.events import DELIVER, delivery_turn
from app.projects.webhooks.messages import body_of
from app.projects.webhooks.sending import SendResult, send

log = logging.getLogger(__name__)

RETRY_SECONDS = (5, 5 * 60, 30 * 60, 2 * 3600, 5 * 3600, 10 * 3600, 14 * 3600)
_LOOK_AGAIN = timedelta(minutes=1)
_JITTER = 0.2  # each wait is up to this much longer, so that a receiver which comes back is not met by all at once


@reconciler
def due_deliveries() -> list[Turn]:
    with transaction() as session:
        due = session.execute(_due().with_only_columns(Delivery.id, Delivery.webhook_id))
        return [delivery_turn(delivery_id, webhook_id) for delivery_id, webhook_id in due]


def give_up(delivery_id: int) -> None:
    """Record a failed attempt, so that the delivery waits for its next one or fails for good."""
    with transaction() as session:
        delivery = session.scalar(_due().where(Delivery.id == delivery_id))
        webhook = delivery and delivery.webhook
    if webhook:
        _record(delivery_id, webhook, SendResult(GAVE_UP), 0.0)


@task(DELIVER, give_up)
def deliver(delivery_id: int) -> None:
    with transaction() as session:
        delivery = session.scalar(_due().where(Delivery.id == delivery_id))
        if delivery is None:
            return
        if first := [each for each in _earlier(session, delivery) if not _covers(delivery, each)]:
            _queue_behind(delivery, first)
            return
        webhook, event, project = delivery.webhook, delivery.event, project_of(session, delivery)
    started = time.monotonic()
    try:
        outcome = send(webhook.url, webhook.secrets, event.message_id, body_of(event, project, webhook.format))
    except Exception as fault:
        # It counts as an attempt, or it would be due again at once. Its message may quote the URL.
        outcome = SendResult(f"Jevboard could not send it ({type(fault).__name__}).")
    if outcome.error:
        log.warning("Delivery %s to webhook %s (%s) failed. %s", delivery_id, webhook.id, webhook.host, outcome.error)
    _record(delivery_id, webhook, outcome, time.monotonic() - started)


def _due() -> Select[Delivery]:
    """Select the deliveries that are due. A test is due even if its webhook is paused, so that it can be tried."""
    ready = ACTIVE & or_(Webhook.hold_until.is_(None), Webhook.hold_until <= now())
    due = Delivery.next_attempt_at <= now(), or_(ready, Delivery.kind == DeliveryKind.TEST)
    return select(Delivery).join(Webhook).where(*due).order_by(Delivery.next_attempt_at, Delivery.id)


def _record(delivery_id: int, sent_to: Webhook, outcome: SendResult, seconds: float) -> None:
    with transaction() as session:
        # This also holds the webhook against deletion until the commit.
        held = update(Webhook).where(Webhook.id == sent_to.id).values(name=Webhook.name)
        webhook = session.scalar(held.returning(Webhook))
        delivery = session.get(Delivery, delivery_id)
        if webhook is None or delivery is None:
            return
        earlier = len(delivery.attempts)
        facts = {"status_code": outcome.status_code, "error": outcome.error, "reply": outcome.reply}
        session.add(Attempt(delivery_id=delivery_id, seconds=seconds, **facts))
        # What the old URL said does not bind one that was entered meanwhile.
        binding = webhook.url == sent_to.url and outcome.error is not None
        gone = binding and outcome.status_code in ((404, 410) if sent_to.format == WebhookFormat.DISCORD else (410,))
        asked = outcome.retry_after if binding else 0
        if gone:
            webhook.status = WebhookStatus.DISABLED
        if asked:
            webhook.hold_until = now() + timedelta(seconds=asked)
        if outcome.error is None or gone or delivery.kind == DeliveryKind.TEST or earlier >= len(RETRY_SECONDS):
            delivery.status = DeliveryStatus.FAILED if outcome.error else DeliveryStatus.DELIVERED
            delivery.next_attempt_at = None
        else:
            wait = RETRY_SECONDS[earlier] * random.uniform(1, 1 + _JITTER)
            delivery.next_attempt_at = now() + timedelta(seconds=max(wait, asked))
        for overtaken in _earlier(session, delivery) if outcome.error is None else ():
            if _covers(delivery, overtaken):
                overtaken.status, overtaken.next_attempt_at = DeliveryStatus.SUPERSEDED, None


def _earlier(session: Session, delivery: Delivery) -> list[Delivery]:
    """List the webhook's pending deliveries of earlier events about any of the same things."""
    if not (about := set(delivery.event.about)):
        return []
    pending = select(Delivery).filter_by(webhook_id=delivery.webhook_id, status=DeliveryStatus.PENDING)
    pending = pending.filter_by(project_id=delivery.project_id)
    earlier = pending.where(Delivery.event_id < delivery.event_id).options(joinedload(Delivery.event))
    return [each for each in session.scalars(earlier) if about.intersection(each.event.about)]


def _queue_behind(delivery: Delivery, first: list[Delivery]) -> None:
    """Hold a delivery back until the earlier ones have gone. It covers only part of them, so cannot replace them."""
    for each in first:
        # An earlier delivery that has not been tried since this one was made goes now: the receiver may be back.
        if all(attempt.created_at < delivery.created_at for attempt in each.attempts):
            each.next_attempt_at = now()
    delivery.next_attempt_at = min(filter(None, [now() + _LOOK_AGAIN, *(each.next_attempt_at for each in first)]))


def _covers(later: Delivery, earlier: Delivery) -> bool:
    return set(later.event.about) >= set(earlier.event.about)
