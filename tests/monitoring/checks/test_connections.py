"""A revision's gates hold on the connection that they were measured on."""

import pytest

from app.core.settings import Settings, configure
from tests.team import tickets

TEAM = {"team": {"kind": "choice", "instructions": "Which team?", "options": {"billing": "money", "tech": "faults"}}}


def rows(count, start=0):
    return [row | {"labels": {"team": row["labels"]["team"]}} for row in tickets(count, start)]


def published(site, connection):
    run = site.run(rows(80), TEAM, connection=connection)
    site.publish(run, target_accuracy=0.8, guard="none")
    return run


def monitor(site, run, expect=201, **own):
    return site.post("/projects/desk/monitors", {"dataset_id": run["dataset_id"], "cron": "0 9 * * *"} | own, expect)


def evidence(site):
    return site.get("/projects/desk/health")["channels"][0]["evidence"]


@pytest.mark.slow
def test_only_a_check_on_the_revisions_own_connection_is_evidence(site, gateway):
    published(site, "gateway")
    elsewhere = site.post("/projects/desk/checks", {"run_id": site.run(rows(80, 100), TEAM)["id"]})
    assert "measured on the connection gateway, and these rows on default" in elsewhere["warnings"][0]
    assert evidence(site) is None
    own = site.post("/projects/desk/checks", {"run_id": site.run(rows(80, 100), TEAM, connection="gateway")["id"]})
    assert not any("connection" in warning for warning in own["warnings"])
    assert evidence(site)["n"] == own["gates"][0]["covered"]


@pytest.mark.slow
def test_publishing_from_another_connection_says_that_the_service_must_switch(site, gateway):
    published(site, "default")
    for connection, cautioned in (("default", False), ("gateway", True)):
        goal = {"run_id": site.run(rows(80, 100), TEAM, connection=connection)["id"], "target_accuracy": 0.8}
        preview = site.post("/projects/desk/thresholds/preview", goal | {"guard": "none"}, 200)
        assert ("hold only once your service calls" in str(preview["cautions"])) == cautioned


def test_a_check_says_when_the_connection_has_another_address(site, gateway):
    published(site, "default")
    site.set(jev_url=gateway.url)
    check = site.post("/projects/desk/checks", {"run_id": site.run(rows(5, 100), TEAM)["id"]})
    assert "The address of the connection default has changed" in check["warnings"][0]


@pytest.mark.slow
def test_an_alias_that_moves_on_another_connection_is_no_change_of_model(site, gateway):
    published(site, "default")
    gateway.version = site.jev.version = "jev-1.15.0"
    site.run(rows(1, 100), TEAM, connection="gateway")
    assert site.get("/projects/desk/model-changes")["total"] == 0
    site.run(rows(1, 100), TEAM)
    assert site.get("/projects/desk/model-changes")["total"] == 1


@pytest.mark.slow
def test_a_monitor_asks_the_revisions_connection_unless_it_has_its_own(site, gateway):
    run = published(site, "gateway")
    assert 'no connection "other"' in monitor(site, run, 422, connection="other")["detail"]
    path = f"/monitors/{monitor(site, run, connection='default')['id']}"
    assert "its checks prove nothing of the revision" in site.page(path)
    assert site.finish(site.post(path + "/run")["run_id"])["connection"] == "default"
    assert site.call("PATCH", path, 200, json={"connection": None})["connection"] is None
    assert site.finish(site.post(path + "/run")["run_id"])["connection"] == "gateway"


def test_a_monitor_whose_connection_was_removed_alerts_and_asks_no_other(site, gateway):
    path = f"/monitors/{monitor(site, published(site, 'gateway'), connection='gateway')['id']}"
    site.set(connections={})
    assert 'no connection "gateway"' in site.post(path + "/run", expect=409)["detail"]
    assert site.get(path)["status"] == "cannot run"
    assert site.get("/projects/desk/alerts")["total"] == 1
    assert "gateway (no longer set)" in site.page(path + "/edit")
    assert not site.jev.calls
    configure(Settings())
    assert site.finish(site.post(path + "/run")["run_id"])["connection"] == "gateway"
