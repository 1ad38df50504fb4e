from datetime import datetime, timedelta

from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.webhooks import Delivery, Webhook
from app.core.kit.actors import COMMAND_LINE
from app.core.kit.lookup import find_project
from app.projects.webhooks.events import emit

ALERT = {
    "title": "The team gate drifted",
    "lines": ["team fell from 94.6% to 81.0% on 412 rows."],
    "path": "/checks/7",
    "data": {"check_id": 7},
}


def happen(type="check.failed", slug="desk", **changes):
    with transaction() as session:
        emit(session, find_project(session, slug, COMMAND_LINE), type, **(ALERT | changes))


def deliveries(site, hook):
    return site.get(f"/webhooks/{hook['id']}/deliveries")["items"]


def wait_of(delivery):
    """Seconds from the last attempt to the next."""
    last = datetime.fromisoformat(delivery["attempts"][-1]["created_at"])
    return (datetime.fromisoformat(delivery["next_attempt_at"]) - last).total_seconds()


def let_time_pass():
    past = now() - timedelta(seconds=1)
    with transaction() as session:
        session.execute(update(Delivery).where(Delivery.next_attempt_at.is_not(None)).values(next_attempt_at=past))
        session.execute(update(Webhook).where(Webhook.hold_until.is_not(None)).values(hold_until=past))
