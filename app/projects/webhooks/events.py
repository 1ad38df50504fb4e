"""Recording what happened, so that it is sent."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import Delivery, DeliveryKind, Event, Webhook, hearing
from app.core.jobs.queue import enqueue
from app.core.jobs.registry import Turn


class EventType(StrEnum):
    HEALTH_CHANGED = "health.changed"
    CHECK_FAILED = "check.failed"
    CHECK_RECOVERED = "check.recovered"
    CHECK_INCONCLUSIVE = "check.inconclusive"
    ALERT_CLOSED = "alert.closed"
    MODEL_CHANGED = "model.changed"
    TRAFFIC_SHIFTED = "traffic.shifted"
    TRAFFIC_STOPPED = "traffic.stopped"
    TRAFFIC_RECOVERED = "traffic.recovered"
    AUDIT_DUE = "audit.due"
    AUDIT_FAILED = "audit.failed"
    RUN_FAILED = "run.failed"
    THRESHOLDS_PUBLISHED = "thresholds.published"
    CHANNEL_PAUSED = "channel.paused"
    CHANNEL_RESUMED = "channel.resumed"


MEANINGS = {
    EventType.HEALTH_CHANGED: "A channel's health has another status.",
    EventType.CHECK_FAILED: "A gate no longer holds, or a monitor could not run.",
    EventType.CHECK_RECOVERED: "An alert resolved: a check passed again, or a monitor runs again.",
    EventType.CHECK_INCONCLUSIVE: "A check had too few labeled rows to tell.",
    EventType.ALERT_CLOSED: "An alert ended without a pass: its channel or its monitor was removed.",
    EventType.MODEL_CHANGED: "A live revision's model now answers as another version.",
    EventType.TRAFFIC_SHIFTED: "The share handled or the mix of answers has moved, or many decisions are unusable.",
    EventType.TRAFFIC_STOPPED: "A channel that had traffic has fallen silent.",
    EventType.TRAFFIC_RECOVERED: "The traffic is as usual again.",
    EventType.AUDIT_DUE: "An audit was drawn, and waits for its labels.",
    EventType.AUDIT_FAILED: "A plan could not draw its audit.",
    EventType.RUN_FAILED: "A run stopped with an error, or a monitor could not run.",
    EventType.THRESHOLDS_PUBLISHED: "A channel serves another revision.",
    EventType.CHANNEL_PAUSED: "A channel was paused, so its clients escalate every row.",
    EventType.CHANNEL_RESUMED: "A person resumed a paused channel.",
}
DELIVER = "webhooks.deliver"


def emit(
    session: Session,
    project: Project,
    type: EventType,
    *,
    title: str,
    lines: list[str],
    path: str,
    data: dict[str, Any],
    about: Sequence[str] = (),
    unless: EventType | None = None,
) -> None:
    """Store an event and its deliveries in the caller's transaction.

    `title` and `lines` are plain text for people, `data` is JSON for programs, and `path` is the page to link to.
    None of them may hold a row's text, which would outlive its dataset.
    With `unless`, it is only for webhooks that do not take that other type, and is stored only if there are any.
    """
    # The lock keeps a webhook that is being deleted from failing the caller's whole transaction.
    active = select(Webhook).where(hearing(project.id)).with_for_update(read=True, key_share=True)
    webhooks = [each for each in session.scalars(active) if each.wants(type) and not (unless and each.wants(unless))]
    if unless and not webhooks:
        return
    said = {"title": title, "lines": lines, "path": path, "data": data}
    event = Event(project_id=project.id, type=EventType(type).value, about=list(about), **said)
    session.add(event)
    for webhook in webhooks:
        dispatch(session, webhook, event, DeliveryKind.EVENT)


def dispatch(session: Session, webhook: Webhook, event: Event, kind: DeliveryKind) -> Delivery:
    delivery = Delivery(project_id=event.project_id, webhook=webhook, event=event, kind=kind, next_attempt_at=now())
    session.add(delivery)
    session.flush()
    enqueue(session, delivery_turn(delivery.id, webhook.id))
    return delivery


def delivery_turn(delivery_id: int, webhook_id: int) -> Turn:
    """Make the turn for one attempt. Each webhook has its own lane, so a slow receiver holds up no other."""
    return Turn(DELIVER, delivery_id, lane=f"webhook:{webhook_id}")
