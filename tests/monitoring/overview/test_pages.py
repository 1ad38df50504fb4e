import re

import pytest

from app.core.db.engine import transaction
from app.core.jobs.status import beat
from tests.databases import one_database
from tests.monitoring.monitors.watching import P, check, monitor, published, worsen
from tests.team import tickets


@one_database
def test_an_empty_server_offers_the_sample_to_those_who_may_add_it(site):
    assert 'action="/sample"' in site.page("/")
    for_a_viewer = site.client("viewer").get("/").text
    assert "An editor or an admin" in for_a_viewer
    assert "<form" not in for_a_viewer


def test_the_form_makes_a_slug_from_the_name_and_keeps_what_it_refuses(site):
    assert site.http.post("/projects", data={"name": "Café: triage 2"}).headers["location"] == "/projects/cafe-triage-2"
    again = site.http.post("/projects", data={"name": "Other", "slug": "cafe-triage-2"})
    assert again.status_code == 409
    assert 'value="Other"' in again.text
    made = [site.http.post("/projects", data={"name": name}).headers["location"] for name in ("工单", "Заявки 2", "?")]
    assert made == ["/projects/gongdan", "/projects/zayavki-2", "/projects/project"]


@one_database
def test_the_home_says_when_nothing_watches_the_gates(site):
    run = site.run(tickets(80))
    site.publish(run, force=True, target_accuracy=0.8)
    assert "Nothing is watching" in site.page(P)
    site.call("PUT", P + "/audit-plan", 200, json={"size": 100, "cron": "0 9 * * 1"})
    assert "Nothing is watching" not in site.page(P)
    site.call("DELETE", P + "/audit-plan", 204)
    monitor(site, run["dataset_id"])
    assert "Nothing is watching" not in site.page(P)


@pytest.mark.slow
def test_the_list_and_the_home_follow_the_health_of_the_live_revision(site):
    def shown():
        listed = re.search(r'<td><span class="badge[^"]*">(.*?)<', site.page("/"))[1]
        assert re.search(r'Live on \w+ <span class="badge[^"]*">(.*?)<', site.page(P))[1] == listed
        return listed

    good = published(site)
    site.publish(good, force=True, target_accuracy=0.8, channel="canary")
    assert shown() == "not checked"
    check(site, site.run(tickets(5, start=500)))
    assert shown() == "inconclusive"
    check(site, good)
    assert shown() == "inconclusive"
    check(site, site.run(tickets(60, start=600)))
    assert shown() == "unproven"
    assert "Live on canary" in site.page(P, channel="canary")
    worsen(site)
    bad = site.run(tickets(100, start=1000))
    assert shown() == "model changed"
    failed = check(site, bad)
    assert shown() == "failing"
    assert f'href="/checks/{failed["id"]}"' in site.page(P)
    site.publish(bad, force=True, target_accuracy=None, max_escalation=0.5)
    assert (shown(), "Live on canary" in site.page(P)) == ("model changed", True)
    assert "On canary: The promise" in site.page(f"{P}/monitors")
    site.call("DELETE", f"{P}/channels/canary", 204)
    assert shown() == "not checked"
    assert "Revision 3 has taken its place" in site.page(P)


@one_database
def test_both_pages_say_when_no_worker_is_alive(site):
    site.project()
    assert all("No worker is alive" in site.page(path) for path in ("/", P))
    with transaction() as session:
        beat(session)
    assert not any("No worker is alive" in site.page(path) for path in ("/", P))
