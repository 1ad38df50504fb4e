from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.audits import AuditPlan
from app.core.db.tables.base import now
from app.core.kit import schedules
from app.monitoring.audits import plans, service
from tests.monitoring.production.traffic import P, independent, send, sure
from tests.publishing.revisions.files import words

WEEKLY = {"size": 5, "cron": "0 6 * * 1"}


def set_plan(site, **fields):
    return site.call("PUT", P + "/audit-plan", 200, json=WEEKLY | fields)


def let_its_date_come(site):
    with transaction() as session:
        session.execute(update(AuditPlan).values(next_at=now() - timedelta(minutes=1)))
    site.work()


def events(site, kind):
    return [each for each in site.get(P + "/events")["items"] if each["type"] == kind]


@pytest.mark.parametrize(
    ("cron", "drawn", "due"),
    [
        (None, "2026-06-01T06:00:02", "2026-06-15T06:00:02"),
        ("0 6 * * 1", "2026-06-01T06:00:02", "2026-06-08T06:00:00"),
        ("0 6 * * 1", "2026-06-08T05:59:50", "2026-06-15T06:00:00"),
        ("0 6 * * 1-5", "2026-06-04T06:00:02", "2026-06-05T06:00:00"),
    ],
)
def test_an_audit_is_due_on_the_next_date_that_leaves_time_to_label_it(monkeypatch, cron, drawn, due):
    for module in (plans, schedules):
        monkeypatch.setattr(module, "now", lambda: datetime.fromisoformat(drawn).replace(tzinfo=UTC))
    plan = cron and AuditPlan(cron=cron, timezone="UTC")
    assert plans.due_date(plan) == datetime.fromisoformat(due).replace(tzinfo=UTC)


def test_each_channel_has_its_own_plan(gated):
    gated.call("PUT", P + "/channels/staging", 200, json={"revision": 1})
    set_plan(gated)
    set_plan(gated, channel="staging", size=2, of="all")
    send(gated, sure(0.9, 9) + sure(0.5, 9, 9, channel="staging"))

    let_its_date_come(gated)
    gated.call("DELETE", P + "/audit-plan?channel=staging", 204)

    drawn = {each["channel"]: (each["size"], each["of"]) for each in gated.get(P + "/audits")["items"]}
    assert drawn == {"production": (5, "acted"), "staging": (2, "all")}
    assert gated.get(P + "/audit-plan")["size"] == 5
    gated.get(P + "/audit-plan", 404, channel="staging")


def test_a_plan_with_nothing_to_draw_has_no_problem(gated):
    set_plan(gated)
    let_its_date_come(gated)
    send(gated, sure(0.5, 2))
    let_its_date_come(gated)
    assert (gated.get(P + "/audit-plan")["problem"], events(gated, "audit.failed")) == (None, [])


def test_a_plan_that_cannot_draw_says_so_once_and_waits_for_its_next_date(gated, monkeypatch):
    set_plan(gated)
    send(gated, sure(0.9, 9))
    with monkeypatch.context() as patch:
        patch.setattr(service, "sample_decisions", lambda *given: 1 / 0)
        let_its_date_come(gated)
        let_its_date_come(gated)
    plan = gated.get(P + "/audit-plan")

    assert ("ZeroDivisionError" in plan["problem"], len(events(gated, "audit.failed"))) == (True, 1)
    assert datetime.fromisoformat(plan["next_at"]) > now()
    assert "could not draw" in words(gated.page(P + "/audits"))
    let_its_date_come(gated)
    assert (gated.get(P + "/audit-plan")["problem"], len(events(gated, "audit.due"))) == (None, 1)


def test_a_planned_audit_that_independent_outcomes_fill_finishes_by_itself(gated):
    independent(gated)
    set_plan(gated)
    send(gated, sure(0.9, 5))
    let_its_date_come(gated)
    gated.post(P + "/outcomes", {"outcomes": [{"id": f"d{at}", "labels": {"team": "tech"}} for at in range(5)]}, 200)

    gated.work()

    assert [each["status"] for each in gated.get(P + "/audits")["items"]] == ["finished"]


def test_a_plan_says_how_soon_its_labels_would_prove_the_promise(gated):
    # The gate was 95% right on 200 rows, so it promises 91%, which about 200 handled rows prove. It covers half.
    def buys(**fields):
        return set_plan(gated, **fields)["buys"]

    assert buys(size=100).startswith("100 labels a week would prove the promise of 91% right in about 2 weeks")
    assert "the promise of 91% right in about 4 weeks" in buys(size=100, of="all")
    assert "would not prove the promise of 91% right, which takes about 200 handled rows within 90 days" in buys(
        size=10
    )
    assert "A fall to 5 points under it would be caught in about" in buys(size=100)
