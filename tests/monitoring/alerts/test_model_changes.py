import json

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.projects import Project
from tests.monitoring.monitors.watching import P, events, mend, published, sent, worsen
from tests.team import tickets


@pytest.mark.slow
def test_any_run_that_meets_a_new_version_is_announced_once_and_leads_to_a_comparison(site):
    run = published(site)
    site.call("PUT", f"{P}/channels/staging", 200, json={"revision": 1})
    site.work()
    assert sent() == []
    worsen(site)
    site.run(tickets(2, start=900), slug="elsewhere")
    site.run(tickets(2, start=910))
    [event] = events()
    assert (event.type, event.data["before"], event.data["after"]) == ("model.changed", "jev-1.14.0", "jev-1.15.0")
    assert site.get(f"{P}/model-changes")["total"] == 1
    assert site.get(f"{P}/health")["channels"][0]["status"] == "model changed"
    home = site.page(P)
    assert home.count("jev-latest now answers as jev-1.15.0") == 1
    assert f'action="/runs/{run["id"]}/repeat"' in home

    rerun = site.finish(site.post(f"/runs/{run['id']}/repeat", {})["id"])
    assert f"/compare?a={run['id']}&amp;b={rerun['id']}" in site.page(P)
    site.publish(rerun, force=True, target_accuracy=0.55)
    assert [each["channel"] for each in site.get(f"{P}/health")["model_changes"]] == ["staging"]


@pytest.mark.slow
def test_the_note_goes_when_the_alias_moves_back(site):
    published(site)
    worsen(site)
    site.run(tickets(2, start=900))
    mend(site)
    site.run(tickets(2, start=910))
    assert "now answers as" not in site.page(P)


def test_a_pinned_model_and_a_server_that_names_no_version_raise_nothing(site):
    site.publish(site.run(tickets(100), model="jev-1.14.0"), force=True, target_accuracy=0.85)
    site.publish(site.run(tickets(100)), force=True, target_accuracy=0.85, channel="staging")
    site.jev.version = None
    site.run(tickets(2, start=900))
    assert sent() == []
    worsen(site)
    site.run(tickets(2, start=910))
    assert [event.data["channel"] for event in events()] == ["staging"]


@pytest.mark.slow
def test_a_file_measured_since_this_server_last_asked_is_not_taken_for_a_change(site):
    published(site)
    document = site.get(f"{P}/thresholds.json") | {"generatedAt": "2999-01-01T00:00:00Z"}
    document["provenance"]["answeredBy"] = ["jev-1.15.0"]
    site.upload(f"{P}/thresholds/import", json.dumps(document).encode(), "thresholds.json")
    site.work()
    assert sent() == []
    worsen(site, "jev-1.16.0")
    site.run(tickets(2, start=900))
    assert sent() == ["model.changed"]
    assert "Its rows are not on this server" in site.page(P)


def test_in_a_sample_project_the_demo_alias_follows_the_projects_own_version(site):
    site.publish(site.run(tickets(100), model="demo-model"), force=True, target_accuracy=None, max_escalation=0.5)
    for version, expected in (("demo-model-1.0", []), ("demo-model-2.0", ["model.changed"])):
        with transaction() as session:
            session.execute(update(Project).values(demo_version=version))
        site.work()
        assert sent() == expected
