import random
from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from app.audits.service import _shuffled
from app.db.engine import transaction
from app.db.tables.audits import AuditPlan
from app.db.tables.base import now
from app.db.tables.runs import Answer
from tests.databases import sqlite_only
from tests.production.traffic import TEAM, P, audited, decisions, outcomes, send, served
from tests.team import jsonl, plausible, tickets
from tests.thresholds.files import words


def health(site):
    return site.get(P + "/health")["status"]


def test_every_order_of_a_draw_is_as_likely():
    orders = Counter(tuple(_shuffled(range(5, 8), random.Random(seed))) for seed in range(3000))
    assert (len(orders), min(orders.values()) > 440) == (6, True)


def test_an_audit_is_labeled_by_outcomes_and_people_and_checked_with_no_call(site):
    served(site)
    calls, sent = len(site.jev.calls), decisions(60)
    del sent[59]["state"]
    send(site, sent)
    site.post(P + "/outcomes", {"outcomes": outcomes(40)}, 200)
    audit = site.post(P + "/audits", {"size": 100})
    queue = f"/queues/{audit['queue_id']}"
    site.post(P + "/outcomes", {"outcomes": outcomes(19, 1040)}, 200)

    item = site.post(queue + "/next", expect=200)
    site.post(queue + "/finish", expect=409)
    site.call("PUT", f"/queue-items/{item['id']}", 200, json={"labels": outcomes(1, 1059)[0]["labels"]})
    finished = site.post(queue + "/finish")

    assert (audit["size"], audit["labeled"], item["state"], "answers" in item) == (
        60,
        40,
        {"decision id": "t1059"},
        False,
    )
    check, figures = site.get(f"/checks/{finished['check_id']}"), site.get(P + "/production")
    threshold = check["gates"][0]["threshold"]
    acted = [
        (one["answers"]["team"], truth)
        for one, truth in zip(sent, outcomes(60), strict=True)
        if one["answers"]["team"]["confidence"] >= threshold
    ]
    right = sum(answer["choice"] == truth["labels"]["team"] for answer, truth in acted)
    assert (check["status"], check["rule"], health(site), len(site.jev.calls)) == ("ok", "running", "holds", calls)
    assert (figures["audited"], figures["audited_acted"], figures["accuracy"]) == (60, len(acted), right / len(acted))
    assert site.post(queue + "/finish", expect=200) == finished
    assert "since the last audit" in site.post(P + "/audits", {"size": 5}, 409)["detail"]
    with transaction() as session:
        assert session.scalar(select(func.count()).where(Answer.key.is_not(None))) == 400


@sqlite_only
@pytest.mark.slow
def test_a_fall_says_since_when_and_where_and_a_hand_check_does_not_clear_it(site):
    served(site)
    audited(site, 1000)
    send(site, decisions(100, 2000, worse_by=0.7, meta={"source": "fax"}))
    site.post(P + "/outcomes", {"outcomes": outcomes(100, 2000)}, 200)
    send(site, decisions(100, 2100))
    site.post(P + "/outcomes", {"outcomes": outcomes(100, 2100)}, 200)
    queue = site.post(P + "/audits", {"size": 200, "seed": 1})["queue_id"]
    check = site.get(f"/checks/{site.post(f'/queues/{queue}/finish')['check_id']}")

    fell, since, options, slices = check["reasons"]
    assert fell.startswith("The gate team has fallen under its floor of 90.0% accuracy")
    assert (f"{now():%Y-%m-%d}" in since, "billing for team" in options, "source = fax" in slices) == (True,) * 3
    assert site.post(P + "/checks", {"run_id": site.run(tickets(300, 3000), TEAM)["id"]})["status"] == "ok"
    assert health(site) == "failing"
    pooled = site.post(f"/checks/{check['id']}/pool")
    assert (site.get(f"/runs/{pooled['run_id']}")["rows"], site.post(f"/checks/{check['id']}/pool")) == (200, pooled)
    assert site.get(f"/runs/{site.post(P + '/audits/pool')['run_id']}")["rows"] == 400

    assert (audited(site, 4000, 300)["status"], health(site)) == ("ok", "holds")


@sqlite_only
@pytest.mark.slow
def test_correcting_counted_labels_adds_the_evidence_up_again(site):
    served(site)
    sent = decisions(60)
    send(site, sent)
    sure = [one for one in sent if one["answers"]["team"]["confidence"] >= 0.95][:22]
    mistyped = [
        {"id": one["id"], "labels": {"team": "tech" if "billing" in one["state"] else "billing"}} for one in sure
    ]
    site.post(P + "/outcomes", {"outcomes": outcomes(60) + mistyped}, 200)
    finished = site.post(f"/queues/{site.post(P + '/audits', {'size': 60, 'seed': 1})['queue_id']}/finish")
    before = health(site), site.get(P + "/production")["accuracy"]

    for row in site.get(f"/runs/{finished['run_id']}/rows", question="team", outcome="wrong", min_confidence=0.95)[
        "items"
    ]:
        change = {"position": row["position"], "question": "team", "label": row["questions"]["team"]["predicted"]}
        site.post(f"/datasets/{finished['dataset_id']}/corrections", change)
    site.work()

    assert (before[0], health(site), site.get(P + "/alerts")["items"][0]["status"]) == ("failing", "holds", "resolved")
    assert site.get(P + "/production")["accuracy"] > before[1] + 0.2


@sqlite_only
@pytest.mark.slow
def test_each_row_is_checked_under_its_own_revision_and_counts_once(site):
    run = served(site)
    send(site, decisions(80, 1000) + decisions(50, 0))  # the last were picked on
    site.publish(run, target_accuracy=0.95, resamples=50)
    site.post(P + "/outcomes", {"outcomes": outcomes(80, 1000) + outcomes(50, 0)}, 200)
    send(site, decisions(70, 2000))
    site.post(P + "/outcomes", {"outcomes": outcomes(70, 2000)}, 200)

    finished = site.post(f"/queues/{site.post(P + '/audits', {'size': 200})['queue_id']}/finish")
    again = site.post(P + "/checks", {"run_id": site.run(tickets(70, 2000), TEAM)["id"], "rule": "running"})

    checks = site.get(P + "/checks", run_id=finished["run_id"])["items"]
    assert [(each["revision"], each["rows"]) for each in checks] == [(2, 70), (1, 130)]
    assert (again["status"], again["gates"][0]["evidence"]) == ("inconclusive", checks[0]["gates"][0]["evidence"])


@sqlite_only
@pytest.mark.slow
def test_labels_of_escalated_rows_alone_judge_nothing_and_offer_no_gates(site):
    served(site)
    send(site, decisions(600))
    escalated = [int(one["id"][1:]) for one in site.get(P + "/decisions", act=False, limit=1000)["items"]]
    run = site.run([tickets(1, number)[0] for number in escalated], TEAM)

    check = site.post(P + "/checks", {"run_id": run["id"]})

    assert (check["status"], check["biased"], site.get(P + "/alerts")["total"]) == ("inconclusive", True, 0)
    assert "Pick new gates" not in site.page(f"/checks/{check['id']}")
    assert "Choose gates" not in site.page(f"/runs/{run['id']}")
    assert health(site) == "not checked"


@sqlite_only
def test_an_audit_that_only_complaints_filled_in_judges_nothing(site):
    served(site)
    send(site, decisions(100, worse_by=1)[:40] + decisions(100)[40:])
    site.post(P + "/outcomes", {"outcomes": outcomes(40)}, 200)

    finished = site.post(f"/queues/{site.post(P + '/audits', {'size': 100})['queue_id']}/finish", {"force": True})

    assert site.get(f"/checks/{finished['check_id']}")["status"] == "inconclusive"
    assert site.get(P + "/production")["accuracy"] is None
    site.post(P + "/audits/pool", expect=409)


def test_a_plan_draws_finishes_what_outcomes_fill_and_calls_the_rest_overdue(site):
    def tick():
        with transaction() as session:
            session.execute(update(AuditPlan).values(next_at=now() - timedelta(minutes=1)))
        site.work()

    served(site)
    plan = site.call("PUT", P + "/audit-plan", 200, json={"size": 100, "cron": "0 6 * * 1"})
    tick()  # with no traffic
    for start in (1000, 2000):
        send(site, decisions(60, start))
        tick()
    overdue = health(site), "is overdue" in words(site.page(P))
    site.post(P + "/outcomes", {"outcomes": outcomes(60, 1000)}, 200)
    site.work()

    assert plan["buys"] == "100 labels a week catch a 10-point fall in about 3 weeks."
    assert (overdue, health(site)) == (("audit overdue", True), "holds")
    assert [each["status"] for each in site.get(P + "/audits")["items"]] == ["open", "finished"]
    assert [each["type"] for each in site.get(P + "/events")["items"]].count("audit.due") == 2


@sqlite_only
@pytest.mark.slow
def test_a_monitor_on_new_rows_adds_up_what_no_one_tick_shows(site):
    served(site)
    site.jev.answer = plausible(worse_by=0.16)
    dataset = site.dataset(tickets(60, 1000))
    monitor = site.post(P + "/monitors", {"dataset_id": dataset, "cron": "0 6 * * 1", "rows": "new", "rule": "running"})
    statuses = []
    while "failed" not in statuses and len(statuses) < 8:
        site.finish(site.post(f"/monitors/{monitor['id']}/run")["run_id"])
        statuses.append(site.get(P + "/checks")["items"][0]["status"])
        site.upload(f"/datasets/{dataset}/rows", jsonl(tickets(60, 1000 + 100 * len(statuses))))

    assert (statuses[0] != "failed", statuses[-1], health(site)) == (True, "failed", "failing")
