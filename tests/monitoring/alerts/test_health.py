"""Health from stored evidence: who can give it, how it ages, and that every place repeats its one sentence."""

import html
import json
from datetime import timedelta

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.audits import Audit, AuditPlan
from app.core.db.tables.base import now
from tests.monitoring.audits.people import finish, label
from tests.monitoring.monitors.test_pages import figures
from tests.monitoring.monitors.watching import alerts, check, monitor, sent, tick
from tests.monitoring.production.traffic import TEAM, WIRE, P, audited, days_ago, send, served, sure
from tests.publishing.revisions.files import file_of, import_file, words
from tests.team import tickets


def promise_95(site):
    """Serve a gate at 0.8 that is certified at 95%, and was measured on 1.14."""
    file = json.loads(file_of("team", definitions=WIRE))
    file["questions"]["team"] |= {"threshold": 0.8, "accuracy": 0.98, "coverage": 0.98, "n": 1000}
    counts = {"rows": 1000, "covered": 980, "target": 0.95, "certified": 0.95, "provisional": False}
    file["provenance"] = {"answeredBy": ["jev-1.14.0"], "gates": {"team": counts}}
    import_file(site, json.dumps(file).encode())


def drawn(site, start, rows, days=0, model="jev-1.14.0", **fields):
    send(site, sure(0.9, rows, start, at=days_ago(days), model=model, **fields))
    return site.post(P + "/audits", {"size": rows, "seed": 1})


def labeled(site, audit, every=None):
    """Finish an audit in which one row of `every` so many is wrong, and give its check."""
    label(audit, lambda key: "billing" if every and int(key[1:]) % every == 0 else "tech")
    return site.get(f"/checks/{finish(site, audit)['check_id']}")


def channel(site):
    return site.get(P + "/health")["channels"][0]


def test_every_place_gives_the_one_sentence_and_a_change_is_announced(site):
    promise_95(site)
    site.work()
    audit = drawn(site, 1, 100)
    assert "waits for labels" in words(site.page(P))
    labeled(site, audit, every=50)
    site.work()

    health = channel(site)
    assert (health["status"], health["promise"]) == ("unproven", {"gate": "team", "floor": 0.95})
    assert (health["evidence"]["n"], health["evidence"]["accuracy"], health["labels_to_prove"]) == (100, 0.98, 60)
    assert set(health["evidence"]) == {"accuracy", "low", "high", "n", "from", "to"}
    for path in (P + "/production", P + "/production/report"):
        assert health["summary"] in words(html.unescape(site.page(path))), path
    assert health["summary"].removesuffix(health["next_step"]["sentence"]) in words(site.page(P))
    change = site.get(P + "/events", type="health.changed")["items"]
    assert [(each["data"]["before"], each["data"]["after"], each["data"]["lines"]) for each in change] == [
        ("not checked", "unproven", [health["summary"]])
    ]

    labeled(site, drawn(site, 101, 60))
    _, accuracy, promise, _ = figures(site.page(P))[0]["data"]
    assert (channel(site)["status"], accuracy["y"], set(promise["y"])) == ("holds", [0.98, 158 / 160], {0.95})


@pytest.mark.parametrize(("days", "status"), [(30, "holds"), (40, "stale"), (120, "stale")])
def test_a_proof_goes_stale_while_the_traffic_goes_on(site, days, status):
    promise_95(site)
    labeled(site, drawn(site, 1, 60, days, revision=1))
    send(site, sure(0.9, 1, 100))
    assert channel(site)["status"] == status


def test_a_proof_does_not_outlive_the_traffic(site):
    promise_95(site)
    labeled(site, drawn(site, 1, 60, days=3, revision=1))
    assert channel(site)["status"] == "no traffic"


def test_an_audit_from_before_the_fall_that_is_labeled_after_it_clears_nothing(site):
    promise_95(site)
    before = drawn(site, 1, 300, days=0.5)
    assert labeled(site, drawn(site, 1001, 40), every=3)["status"] == "failed"
    labeled(site, before)
    assert (channel(site)["status"], sent("check.recovered")) == ("failing", [])

    labeled(site, drawn(site, 2001, 200))
    # Only the rows after the recovery are evidence.
    assert (channel(site)["status"], channel(site)["evidence"]["n"] < 200) == ("holds", True)
    assert sent("check.recovered") == ["check.recovered"]


@pytest.mark.slow
def test_only_an_audit_of_the_new_revision_ends_an_audits_alert(site):
    promise_95(site)
    labeled(site, drawn(site, 1, 40), every=3)
    served(site, force=True)
    assert check(site, site.run(tickets(200, 5000), TEAM))["status"] == "ok"
    assert (alerts(site)[0]["status"], channel(site)["status"], channel(site)["evidence"]) == (
        "open",
        "inconclusive",
        None,
    )
    labeled(site, drawn(site, 101, 60))
    assert (alerts(site)[0]["status"], channel(site)["status"]) == ("resolved", "holds")


def test_a_few_rows_of_a_new_version_do_not_clear_the_change(site):
    promise_95(site)
    send(site, sure(0.9, 145, model="jev-1.14.0") + sure(0.9, 5, 200, model="jev-1.16.0", acted=True))
    labeled(site, site.post(P + "/audits", {"size": 150}))
    assert (channel(site)["status"], channel(site)["evidence"]["n"]) == ("model changed", 5)
    labeled(site, drawn(site, 300, 60, model="typesafe/jev-1.16", acted=True))
    assert channel(site)["status"] == "holds"


@pytest.mark.slow
def test_a_moved_alias_is_only_a_notice_while_production_stays_on_the_measured_version(site):
    run = served(site, rows=200)
    labeled(site, drawn(site, 1, 60))
    site.jev.version = "jev-1.16.0"
    site.run(tickets(3, 900), TEAM)
    health = site.get(P + "/health")
    assert (health["status"], health["model_changes"][0]["after"]) == ("holds", "jev-1.16.0")
    site.jev.calls.clear()
    tick(site, monitor(site, run["dataset_id"]))
    assert site.jev.calls[0].body["model"] == "jev-1.14.0"


def test_an_audit_is_overdue_by_its_date_and_so_is_a_plan_that_no_worker_draws(site):
    def set_dates(table, **dates):
        with transaction() as session:
            session.execute(update(table).values(**dates))
        return channel(site)["status"]

    promise_95(site)
    labeled(site, drawn(site, 1, 60))
    site.call("PUT", P + "/audit-plan", 200, json={"size": 100, "cron": "0 6 * * 1"})
    drawn(site, 101, 5)
    drawn(site, 201, 5)
    assert channel(site)["status"] == "holds"
    assert set_dates(Audit, due_at=now()) == "audit overdue"
    assert set_dates(Audit, due_at=now() + timedelta(days=1)) == "holds"
    assert set_dates(AuditPlan, next_at=now() - timedelta(days=2)) == "audit overdue"


def test_a_monitor_of_new_rows_adds_them_up_by_default(site):
    dataset = site.dataset(tickets(3))
    every_row, new_rows = monitor(site, dataset), monitor(site, dataset, rows="new")
    assert [site.get(f"/monitors/{each}")["rule"] for each in (every_row, new_rows)] == ["exact", "running"]
    assert site.call("PATCH", f"/monitors/{every_row}", 200, json={"rows": "new"})["rule"] == "running"


def test_an_audit_neither_fails_nor_clears_another_channel_of_the_same_revision(site):
    promise_95(site)
    site.call("PUT", P + "/channels/staging", 200, json={"revision": 1})
    labeled(site, drawn(site, 1, 40), every=3)
    send(site, sure(0.9, 200, 100, channel="staging"))
    labeled(site, site.post(P + "/audits", {"size": 200, "channel": "staging"}))

    assert [each["status"] for each in site.get(P + "/health")["channels"]] == ["failing", "holds"]
    assert [(each["channel"], each["status"]) for each in alerts(site)] == [("production", "open")]


def test_a_recovery_on_another_version_is_none_for_the_version_that_fell(site):
    promise_95(site)
    labeled(site, drawn(site, 1, 40), every=3)
    labeled(site, drawn(site, 100, 200, model="jev-1.16.0", acted=True))
    assert channel(site)["status"] == "holds"
    send(site, sure(0.9, 980, 1000, model="jev-1.14.0") + sure(0.5, 20, 2000, model="jev-1.14.0"))
    send(site, sure(0.9, 490, 3000, model="jev-1.14.0") + sure(0.5, 10, 4000, model="jev-1.14.0"))
    assert (channel(site)["evidence"]["n"], channel(site)["evidence"]["high"] < 0.95) == (40, True)


def test_an_audit_of_all_rows_proves_a_new_version_that_the_service_escalates(site):
    promise_95(site)
    send(site, sure(0.9, 60, model="jev-1.16.0"))
    assert labeled(site, site.post(P + "/audits", {"size": 60, "of": "all"}))["status"] == "ok"
    assert channel(site)["status"] == "holds"


@pytest.mark.slow
def test_checks_speak_again_for_a_channel_that_has_long_logged_nothing(site):
    served(site, rows=200)
    send(site, sure(0.9, at=days_ago(100), revision=1))
    site.work()
    assert channel(site)["status"] == "no traffic"
    check(site, site.run(tickets(100, 5000), TEAM))
    site.work()
    site.work()
    assert ("Checks of" in channel(site)["summary"], [each["status"] for each in alerts(site)]) == (
        True,
        ["resolved"],
    )


def test_an_audit_that_is_far_under_fails_however_much_of_it_was_skipped(site):
    promise_95(site)
    audit = drawn(site, 1, 60)
    label(audit, lambda key: "billing" if int(key[1:]) % 3 == 0 else "tech", skipping=range(10))
    finish(site, audit)
    assert (channel(site)["status"], "even if every skipped row was right" in channel(site)["summary"]) == (
        "failing",
        True,
    )


def test_after_outcomes_disprove_a_promise_only_later_rows_prove_it_again(site):
    promise_95(site)
    labeled(site, drawn(site, 1, 100))
    send(site, sure(0.9, 60, 200))
    site.post(
        P + "/outcomes", {"outcomes": [{"id": f"d{n}", "labels": {"team": "billing"}} for n in range(200, 230)]}, 200
    )
    assert (channel(site)["status"], "outcomes" in channel(site)["summary"].lower()) == ("failing", True)
    site.post(P + "/audits", {"size": 5})

    labeled(site, drawn(site, 300, 30))
    assert (channel(site)["status"], channel(site)["evidence"]["n"]) == ("unproven", 30)


def failed_audit(site):
    """Fail an audit in which every third row is billing, and give its dataset and the positions of those rows."""
    promise_95(site)
    audit = drawn(site, 1, 40)
    failure = labeled(site, audit, every=3)
    rows = site.get(f"/runs/{failure['run_id']}/rows", question="team", outcome="wrong")["items"]
    return (
        failure,
        f"/datasets/{site.get('/runs/' + str(failure['run_id']))['dataset_id']}",
        [row["position"] for row in rows],
    )


def test_evidence_follows_corrections_made_after_an_option_was_renamed(site):
    _, dataset, wrong = failed_audit(site)
    renaming = {"question_set_id": site.questions(TEAM), "question": "team", "options": {"tech": "support"}}
    site.post(dataset + "/options", renaming)
    site.work()
    assert labeled(site, drawn(site, 101, 6), every=3)["status"] == "failed"
    for position in wrong:
        site.post(dataset + "/corrections", {"position": position, "question": "team", "label": "support"})
    site.work()
    assert (alerts(site)[0]["status"], channel(site)["evidence"]["accuracy"]) == ("resolved", pytest.approx(44 / 46))


def test_removing_the_wrong_rows_ends_no_alert_and_certifies_no_gate(site):
    failure, dataset, wrong = failed_audit(site)
    for position in wrong:
        site.http.delete(f"/api/v1{dataset}/rows/{position}").raise_for_status()
    site.work()
    pooled = site.get(f"/runs/{site.post('/checks/' + str(failure['id']) + '/pool')['run_id']}")
    assert (channel(site)["status"], "13 of the 13 rows that were found wrong" in pooled["warnings"][0]) == (
        "failing",
        True,
    )


def test_audits_that_outcomes_labeled_prove_nothing_once_those_are_not_independent(site):
    served(site, rows=200)
    audited(site, 1000, 150)
    assert channel(site)["evidence"]
    site.call("PATCH", P + "/production/settings", 200, json={"outcomes": "reported"})
    assert channel(site)["evidence"] is None
