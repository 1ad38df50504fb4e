"""Every project in one list, on the home page and in the API, and the next step that each is given."""

import re

import pytest

from app.core.kit.urls import absolute_url
from tests.databases import one_database, statements_from_now
from tests.monitoring.alerts.test_health import drawn, labeled, promise_95
from tests.monitoring.production.traffic import WIRE, P, sure
from tests.publishing.revisions.files import file_of, import_file, link, words
from tests.signing_in import member
from tests.team import tickets


@pytest.fixture
def several(site):
    """Four projects, whose names are in another order than their health."""
    site.post("/projects", {"slug": "a-new", "name": "Café orders"})
    promise_95(site)
    labeled(site, drawn(site, 1, 60))
    for slug in ("unchecked", "z-paused"):
        import_file(site, file_of("team", definitions=WIRE), slug=slug)
    site.call("POST", "/projects/z-paused/channels/production/pause", 200)
    return site


def listed(client, **filters):
    """Give the slugs in the list, which the page and the API must agree on."""
    on_the_page = re.findall(r'<th scope="row"[^>]*>\s*<a href="/projects/(.*?)"', client.get("/", params=filters).text)
    assert [each["project"] for each in client.get("/api/v1/health", params=filters).json()["items"]] == on_the_page
    return on_the_page


def test_the_worst_is_first_and_the_list_can_be_searched_filtered_and_paged(several):
    http = several.http
    assert listed(http) == ["z-paused", "unchecked", "desk", "a-new"]
    assert listed(http, limit=2, offset=1) == ["unchecked", "desk"]
    assert listed(http, q="ORDERS café") == listed(http, q="a-n") == ["a-new"]
    assert listed(http, status="holds") == ["desk"]
    assert listed(http, needs_attention="true") == ["z-paused"]
    assert listed(http, q="%") == listed(http, q="desk", status="paused") == []
    assert "No project matches" in several.page("/", q="%")
    assert "1 project needs attention" in several.page("/", limit=1, offset=3)
    assert "status" in several.get("/health", 422, status="fine")["detail"]

    row = words(several.page("/", q="desk"))
    assert all(each in row for each in ("95% ", "100.0% (95.1–100.0%) on 60 rows", "100% of 60 decisions"))
    assert several.get("/health", q="desk")["items"] == [several.get(P + "/health")]


def test_whoever_is_limited_to_projects_sees_and_counts_no_other(several):
    user = member(several, "ann@example.com", desk="viewer", unchecked="labeler")
    for client in (several.client("editor", "desk"), user):
        assert (listed(client), listed(client, q="z"), client.get("/api/v1/health").json()["total"]) == (
            ["desk"],
            [],
            1,
        )
        assert not re.search('[Pp]aused|unchecked|needs attention|method="post"', client.get("/").text)


@one_database
@pytest.mark.slow
def test_the_list_the_overview_the_api_and_messages_give_one_next_step(site):
    def step():
        found = site.get(P + "/health")["next_step"]
        path = found["url"].removeprefix(absolute_url(""))
        assert site.client("viewer").get(path).status_code == 200
        assert link(site.page("/"), found["label"]) == path
        assert all(found["sentence"] in words(site.page(each)) for each in ("/", P))
        return found["label"], path

    promise_95(site)
    site.work()
    assert step() == ("Connect your service", P + "/thresholds?use=production#use")
    audit = drawn(site, 1, 30)
    assert step() == ("Label the audit", f"/queues/{audit['queue_id']}")
    labeled(site, audit)
    assert step() == ("Draw an audit", P + "/audits")
    labeled(site, drawn(site, 101, 40))
    assert step() == ("Plan audits", P + "/audits")
    site.call("PUT", P + "/audit-plan", 200, json={"size": 100, "cron": "0 9 1 1 *"})
    assert (site.get(P + "/health")["next_step"], "Nothing to do" in site.page("/")) == (None, True)
    failed = labeled(site, drawn(site, 201, 40), every=2)
    assert step() == ("Certify new gates", f"/checks/{failed['id']}")
    site.work()
    sent = site.get(P + "/events", type="health.changed")["items"][0]["data"]
    assert sent["next_step"] == site.get(P + "/health")["next_step"]


@pytest.mark.slow
def test_four_projects_take_as_many_queries_as_one(site):
    def add(slug):
        site.jev.version = "jev-1.14.0"
        run = site.run(tickets(60), slug=slug)
        site.publish(run, slug, force=True, target_accuracy=0.8, guard="none")
        site.post(f"/projects/{slug}/checks", {"run_id": run["id"]})
        fields = {"dataset_id": run["dataset_id"], "cron": "0 6 1 1 *", "channel": "empty"}
        site.post(f"/monitors/{site.post(f'/projects/{slug}/monitors', fields)['id']}/run", expect=409)
        site.post(f"/projects/{slug}/decisions", {"decisions": sure(1.0, 3)}, 200)
        site.post(f"/projects/{slug}/queues", {"run_id": run["id"], "size": 3})
        site.jev.version = "jev-1.16.0"
        site.run(tickets(1, 900), slug=slug, fresh=True)

    def queries(path):
        statements.clear()
        site.page(path)
        return len(statements)

    statements, paths = statements_from_now(), ("/", "/api/v1/health", "/metrics", "/queues")
    add("a")
    for_one = list(map(queries, paths))
    add("b"), add("c"), add("d")
    assert list(map(queries, paths)) == for_one
    assert min(for_one) > 0
    assert [len(each["model_changes"]) for each in site.get("/health")["items"]] == [1] * 4
