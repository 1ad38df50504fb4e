"""Recording what happened, so that it is sent."""

from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from app.db.tables.base import now
from app.db.tables.projects import Project
from app.db.tables.webhooks import Delivery, Event, Webhook
from app.jobs.queue import enqueue
from app.jobs.registry import Job

EventType = Literal[
    "check.failed", "check.recovered", "check.inconclusive", "model.changed", "run.failed", "thresholds.published"
]
MEANINGS: dict[str, str] = {
    "check.failed": "A gate no longer holds, or a monitor could not run.",
    "check.recovered": "A check passed again, and its alert resolved.",
    "check.inconclusive": "A check had too few rows to judge any gate.",
    "model.changed": "A live revision's model now answers as another version.",
    "run.failed": "A run stopped with an error, or a monitor could not run.",
    "thresholds.published": "A channel serves another revision.",
}
DELIVER = "webhooks.deliver"


def emit(
    session: Session,
    project: Project,
    type: str,
    *,
    title: str,
    lines: list[str],
    path: str,
    data: dict[str, Any],
    once: str | None = None,
) -> Event | None:
    """Store an event and its deliveries in the caller's transaction.

    `title` and `lines` are plain text for people, `data` is JSON for programs, and `path` is the page to link to.
    None of them may hold a row's text, which would outlive its dataset.
    With `once`, a second emit of the same key in the project does nothing and gives None.
    """
    if type not in MEANINGS:
        raise ValueError(f"{type} is not a kind of event")
    session.flush()
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    fields = {"type": type, "title": title, "lines": lines, "path": path, "data": data, "once": once}
    event: Event | None = session.scalar(
        insert(Event).values(project_id=project.id, **fields).on_conflict_do_nothing().returning(Event)
    )
    if event is None:
        return None
    # The lock keeps a webhook that is being deleted from failing the caller's whole transaction.
    active = select(Webhook).where(Webhook.project_id == project.id, Webhook.status == "active")
    for webhook in session.scalars(active.with_for_update(read=True, key_share=True)).all():
        if webhook.events is None or type in webhook.events:
            dispatch(session, webhook, event, "event")
    return event


def dispatch(session: Session, webhook: Webhook, event: Event, kind: str) -> Delivery:
    delivery = Delivery(project_id=webhook.project_id, webhook=webhook, event=event, kind=kind, next_attempt_at=now())
    session.add(delivery)
    session.flush()
    enqueue(session, delivery_job(delivery.id, webhook.id))
    return delivery


def delivery_job(delivery_id: int, webhook_id: int) -> Job:
    """One attempt. Each webhook has its own lane, so a slow receiver holds up no other."""
    return Job(DELIVER, delivery_id, lane=f"webhook:{webhook_id}", timeout=60)
