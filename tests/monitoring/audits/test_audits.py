import pytest

from app.core.db.tables.base import now
from tests.monitoring.audits.people import labeled_audit
from tests.monitoring.production.traffic import TEAM, P, audited, decisions, independent, outcomes, send, served
from tests.team import jsonl, plausible, tickets


def health(site):
    return site.get(P + "/health")["status"]


@pytest.mark.slow
def test_a_fall_says_since_when_and_where_and_a_hand_check_does_not_clear_it(site):
    served(site)
    audited(site, 1000)
    send(site, decisions(100, 2000, worse_by=0.7, meta={"source": "fax"}))
    site.post(P + "/outcomes", {"outcomes": outcomes(100, 2000)}, 200)
    send(site, decisions(100, 2100))
    site.post(P + "/outcomes", {"outcomes": outcomes(100, 2100)}, 200)
    queue = site.post(P + "/audits", {"size": 200, "of": "all", "seed": 1})["queue_id"]
    check = site.get(f"/checks/{site.post(f'/queues/{queue}/finish')['check_id']}")

    fell, since, options, slices = check["reasons"]
    assert fell.startswith("The gate team has fallen under its promise of 90.0% accuracy")
    assert (f"{now():%Y-%m-%d}" in since, "billing for team" in options, "source = fax" in slices) == (True,) * 3
    assert site.post(P + "/checks", {"run_id": site.run(tickets(300, 3000), TEAM)["id"]})["status"] == "ok"
    assert health(site) == "failing"
    pooled = site.post(f"/checks/{check['id']}/pool")
    assert (site.get(f"/runs/{pooled['run_id']}")["rows"], site.post(f"/checks/{check['id']}/pool")) == (200, pooled)
    assert site.get(f"/runs/{site.post(P + '/audits/pool')['run_id']}")["rows"] == 400

    assert (audited(site, 4000, 300)["status"], health(site)) == ("ok", "unproven")


@pytest.mark.slow
def test_correcting_counted_labels_adds_the_evidence_up_again(site):
    served(site)
    sent = decisions(60)
    send(site, sent)
    sure = [one for one in sent if one["answers"]["team"]["confidence"] >= 0.95][:22]
    typed = {one["id"]: one["labels"]["team"] for one in outcomes(60)}
    typed |= {one["id"]: "tech" if "billing" in one["state"] else "billing" for one in sure}
    finished = labeled_audit(site, 60, typed.get)
    before = health(site), site.get(P + "/production")["accuracy"]

    for row in site.get(f"/runs/{finished['run_id']}/rows", question="team", outcome="wrong", min_confidence=0.95)[
        "items"
    ]:
        change = {"position": row["position"], "question": "team", "label": row["questions"]["team"]["predicted"]}
        site.post(f"/datasets/{finished['dataset_id']}/corrections", change)
    site.work()

    assert (before[0], health(site), site.get(P + "/alerts")["items"][0]["status"]) == ("failing", "holds", "resolved")
    assert site.get(P + "/production")["accuracy"] > before[1] + 0.2


@pytest.mark.slow
def test_each_row_is_checked_under_its_own_revision(site):
    run = served(site)
    independent(site)
    send(site, decisions(80, 1000) + decisions(50, 0))  # the last were picked on
    site.publish(run, target_accuracy=0.95, resamples=50)
    site.post(P + "/outcomes", {"outcomes": outcomes(80, 1000) + outcomes(50, 0)}, 200)
    send(site, decisions(70, 2000))
    site.post(P + "/outcomes", {"outcomes": outcomes(70, 2000)}, 200)

    finished = site.post(f"/queues/{site.post(P + '/audits', {'size': 200, 'of': 'all'})['queue_id']}/finish")

    checks = site.get(P + "/checks", run_id=finished["run_id"])["items"]
    assert [(each["revision"], each["rows"]) for each in checks] == [(2, 70), (1, 130)]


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
