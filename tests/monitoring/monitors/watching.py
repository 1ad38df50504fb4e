"""A published project, and the means to tick its monitors and see what they sent."""

from datetime import timedelta

from sqlalchemy import select, update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.monitors import Monitor
from app.core.db.tables.webhooks import Event
from tests.team import jsonl, plausible, tickets

P = "/projects/desk"
PICKED_ON = 150


def published(team, **goal):
    run = team.run(tickets(PICKED_ON))
    team.publish(run, force=True, **({"target_accuracy": 0.85, "resamples": 100} | goal))
    return run


def worsen(team, version="jev-1.15.0"):
    team.jev.answer, team.jev.version = plausible(worse_by=0.35), version


def mend(team):
    team.jev.answer, team.jev.version = plausible(), "jev-1.14.0"


def monitor(team, dataset_id, **fields):
    return team.post(f"{P}/monitors", {"dataset_id": dataset_id, "cron": "0 6 1 1 *"} | fields)["id"]


def append(team, dataset_id, rows):
    team.upload(f"/datasets/{dataset_id}/rows", jsonl(rows))


def make_due(monitor_id, days_ago=0):
    with transaction() as session:
        moment = now() - timedelta(days=days_ago, seconds=1)
        session.execute(update(Monitor).where(Monitor.id == monitor_id).values(next_tick_at=moment))


def tick(site, monitor_id):
    """Let a scheduled tick pass. Gives its check, or None where it waited."""
    before = len(checks(site, monitor_id))
    make_due(monitor_id)
    site.work()
    after = checks(site, monitor_id)
    assert len(after) - before in (0, 1)
    return after[0] if len(after) > before else None


def checks(team, monitor_id):
    return team.get(f"{P}/checks", monitor_id=monitor_id)["items"]


def check(team, run, expect=201, **fields):
    return team.post(f"{P}/checks", {"run_id": run["id"]} | fields, expect)


def alerts(team):
    """Oldest first."""
    return team.get(f"{P}/alerts")["items"][::-1]


def events(*types):
    with transaction() as session:
        found = session.scalars(
            select(Event).where(Event.type.not_in(["thresholds.published", "health.changed"])).order_by(Event.id)
        )
        return [event for event in found if not types or event.type in types]


def sent(*types):
    return [event.type for event in events(*types)]
