"""A monitor that could not run is an alert, never silence."""

import json

import pytest

from app.monitoring.checks import service as checking
from tests.jev_server import Response
from tests.monitoring.monitors.watching import (
    P,
    alerts,
    append,
    checks,
    events,
    make_due,
    monitor,
    published,
    sent,
    tick,
    worsen,
)
from tests.receiver import LOOPBACK
from tests.team import tickets

ONCE = ["check.failed"]


@pytest.mark.parametrize(("status", "said"), [(401, "JEV_API_KEY"), (402, "out of credit"), (503, "not answered")])
@pytest.mark.slow
def test_trouble_with_jev_is_sent_once_and_later_ticks_go_ahead(site, status, said):
    watcher = monitor(site, published(site)["dataset_id"])
    site.set(outage_seconds=0.01)
    site.jev.fault = lambda call: Response(status, {"detail": "no"})
    for _ in range(2):
        result = tick(site, watcher)
        assert result["status"] == "failed"
        assert said in result["error"]
        assert "resume" not in result["error"]
    [alert] = alerts(site)
    assert (alert["kind"], alert["status"], alert["failures"], sent()) == ("monitor", "open", 2, ONCE)
    assert site.get(f"{P}/health")["channels"][0]["status"] == "monitor down"
    assert all(said in site.page(path) for path in (P, f"/monitors/{watcher}", f"/checks/{result['id']}"))

    site.jev.fault = lambda call: None
    assert tick(site, watcher)["status"] == "ok"
    assert (alerts(site)[0]["status"], sent()) == ("resolved", [*ONCE, "check.recovered"])


def test_an_empty_channel_alerts_whether_scheduled_or_run_now(site):
    watcher = monitor(site, site.dataset(tickets(5)), channel="staging")
    assert "staging serves no revision" in site.post(f"/monitors/{watcher}/run", expect=409)["detail"]
    assert sent() == ONCE
    assert "staging serves no revision" in tick(site, watcher)["error"]
    assert (alerts(site)[0]["failures"], sent()) == (2, ONCE)


def test_the_alert_ends_when_the_monitor_is_only_waiting_for_rows(site):
    watcher = monitor(site, site.dataset(tickets(5)), rows="new")
    assert tick(site, watcher)["error"]
    published(site)
    assert tick(site, watcher) is None
    assert (alerts(site)[0]["status"], sent()) == ("resolved", [*ONCE, "check.recovered"])


@pytest.mark.parametrize("rows", ["all", "new"])
def test_a_label_that_does_not_fit_alerts_before_any_call(site, rows):
    published(site)
    dataset = site.dataset([{"state": "odd", "labels": {"team": "legal"}}])
    site.jev.calls.clear()
    assert 'Line 1: "legal" does not fit' in tick(site, monitor(site, dataset, rows=rows))["error"]
    assert (site.jev.calls, sent()) == ([], ONCE)


@pytest.mark.slow
def test_a_file_without_definitions_alerts_and_one_with_them_runs(site):
    watcher = monitor(site, published(site)["dataset_id"])
    document = site.get(f"{P}/thresholds.json")
    bare = {name: value for name, value in document.items() if name != "definitions"}
    site.upload(f"{P}/thresholds/import", json.dumps(bare).encode(), "thresholds.json")
    assert "wording of its questions" in tick(site, watcher)["error"]
    site.upload(f"{P}/thresholds/import", json.dumps(document).encode(), "thresholds.json")
    assert tick(site, watcher)["status"] == "ok"


@pytest.mark.slow
def test_a_cap_that_is_too_low_is_spent_once_and_raising_it_recovers(site):
    cap = 20 * 100 * 0.042 / 1e6
    watcher = monitor(site, published(site)["dataset_id"], max_cost=cap)
    site.jev.calls.clear()
    capped = tick(site, watcher)
    assert "spending cap" in capped["error"]
    assert site.get(f"/runs/{capped['run_id']}")["status"] == "cancelled"
    assert "Nothing was spent" in tick(site, watcher)["error"]
    assert (len(site.jev.calls), sent()) == (20, ONCE)
    site.call("PATCH", f"/monitors/{watcher}", 200, json={"max_cost": 1})
    assert (tick(site, watcher)["status"], len(site.jev.calls)) == ("ok", 150)


@pytest.mark.parametrize(("version", "bought"), [("jev-1.14.0", 40), ("jev-1.15.0", 100)])
@pytest.mark.slow
def test_a_failed_tick_leaves_its_answers_to_the_next_unless_the_model_has_changed(site, version, bought):
    published(site)
    rows = tickets(100, start=1000)
    watcher, late = monitor(site, site.dataset(rows)), {row["state"] for row in rows[60:]}
    site.set(concurrency=1)
    site.jev.fault = lambda call: call.state in late and Response(402)
    assert tick(site, watcher)["error"]
    site.jev.fault, site.jev.version = lambda call: None, version
    for expected in (bought, 100):
        site.jev.calls.clear()
        result = tick(site, watcher)
        assert (result["rows"], result["answered_by"], len(site.jev.calls)) == (100, [version], expected)


@pytest.mark.slow
def test_new_rows_are_not_lost_to_a_tick_that_could_not_run(site):
    dataset = published(site)["dataset_id"]
    watcher = monitor(site, dataset, rows="new")
    append(site, dataset, tickets(60, start=1000))
    site.jev.fault = lambda call: Response(402)
    assert tick(site, watcher)["error"]
    site.jev.fault = lambda call: None
    worsen(site, "jev-1.14.0")
    assert tick(site, watcher)["rows"] == 60
    assert [(alert["kind"], alert["status"]) for alert in alerts(site)] == [("monitor", "resolved"), ("drift", "open")]
    assert sent() == [*ONCE, "check.failed"]


@pytest.mark.slow
def test_a_run_that_a_person_stops_does_not_block_the_next_tick(site):
    watcher = monitor(site, published(site)["dataset_id"])
    site.post(f"/runs/{site.post(f'/monitors/{watcher}/run')['run_id']}/cancel", expect=200)
    site.post(f"/runs/{site.post(f'/monitors/{watcher}/run')['run_id']}/pause", expect=200)
    site.work()
    assert [each["error"] for each in checks(site, watcher)] == ["Its run was cancelled."]
    make_due(watcher)
    site.work()
    latest, paused, _ = checks(site, watcher)
    assert (latest["status"], "paused" in paused["error"]) == ("ok", True)


@pytest.mark.slow
def test_a_fault_of_our_own_is_an_alert_too(site, monkeypatch):
    watcher = monitor(site, published(site)["dataset_id"])
    monkeypatch.setattr(checking, "measure", lambda *_: 1 / 0)
    assert "went wrong on the server" in tick(site, watcher)["error"]
    assert sent() == ONCE


@pytest.mark.slow
def test_each_webhook_hears_of_an_outage_once_and_run_failed_has_one_shape(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    dataset = published(site)["dataset_id"]
    for name, chosen in {"all": None, "checks": ["check.failed"], "runs": ["run.failed"]}.items():
        site.post(f"{P}/webhooks", {"url": f"{receiver.url}/{name}", "events": chosen})
    site.jev.fault = lambda call: Response(402)
    tick(site, monitor(site, dataset))
    heard = sorted((request.path.split("/")[-1], request.json["type"]) for request in receiver.requests)
    assert heard == [
        ("all", "check.failed"),
        ("all", "health.changed"),
        ("checks", "check.failed"),
        ("runs", "run.failed"),
    ]
    site.finish(site.start(tickets(5, start=900)), "failed")
    of_a_run, of_a_tick = (event["data"] for event in site.get(f"{P}/events", type="run.failed")["items"])
    assert of_a_run.keys() == of_a_tick.keys()
    assert (of_a_tick["rows"], of_a_tick["rows_done"], of_a_run["check_id"]) == (150, 0, None)


@pytest.mark.slow
def test_the_end_of_an_outage_is_told_and_is_no_recovery_while_the_channel_fails(site):
    watcher = monitor(site, published(site)["dataset_id"])
    worsen(site, "jev-1.14.0")
    for fault in (None, Response(402), None):
        site.jev.fault = lambda call, fault=fault: fault
        tick(site, watcher)
    assert sent() == ["check.failed"] * 3
    assert events()[-1].title.endswith("runs again, and production is still failing")
