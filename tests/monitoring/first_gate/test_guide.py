"""The guide's step follows from what a project has, and it publishes at one press only what is certified."""

import json
import re

import pytest

from tests.databases import one_database
from tests.evals.runs import in_languages, record, team_records
from tests.publishing.revisions.files import P, imported, ladder, link, served, submit, words
from tests.team import jsonl, tickets


def step(site):
    return re.search(r'data-step="(\w+)"', site.page(P))[1]


@pytest.mark.slow
def test_the_guide_is_taken_up_where_it_was_left(site):
    site.project()
    assert step(site) == "choose"
    staged = site.http.post(f"{P}/datasets/new?guided=1", files={"file": ("rows.jsonl", jsonl(tickets(5)))})
    assert step(site) == "import"
    assert site.http.post(staged.headers["location"].replace("?", "/cancel?")).headers["location"] == P
    site.dataset([{"state": row["state"]} for row in tickets(60)])
    assert step(site) == "questions"
    site.questions()

    cost = site.page(P)
    assert ("60 calls to jev-latest, for about $" in words(cost), site.jev.calls) == (True, [])
    assert submit(site, cost, f"{P}/runs/new?guided=1").headers["location"] == P
    assert step(site) == "wait"
    run = site.finish(site.get(f"{P}/runs")["items"][0]["id"])
    assert step(site) == "sample"
    site.post(f"{P}/queues", {"run_id": run["id"], "size": 50})
    assert "0 of the sample's 50 rows are labeled" in words(site.page(P))
    assert "<form" not in site.client("viewer").get(P).text


@one_database
def test_a_certified_gate_is_published_as_shown_but_not_over_someone_elses(site):
    run = imported(site, team_records((1.0, 300, 0), (0.5, 50, 50)))
    page, path = site.page(P), f"/runs/{run['id']}/publish"
    assert "handles 300 of 400 rows (75.0%) at 100.0% accuracy. It promises at least 95%" in words(page)

    assert submit(site, page, path).status_code == 303
    assert json.loads(served(site))["questions"]["team"]["threshold"] == 1
    assert site.get(f"{P}/thresholds/1")["gates"][0]["certified"] == 0.95

    site.publish(ladder(site))
    assert submit(site, page, path).status_code == 409


@one_database
def test_rows_that_certify_nothing_lead_to_what_they_allow_and_new_rows_are_asked(site):
    run = site.run(tickets(60))
    page = site.page(P)

    assert "These rows cannot certify 95%" in words(page)
    assert "/publish" not in page
    assert "How this is measured" in site.page(link(page, "See what these rows allow"))

    site.upload(f"/datasets/{run['dataset_id']}/rows", jsonl(tickets(10, start=60)), "more.jsonl")
    assert "10 calls to jev-latest" in words(site.page(P))


@one_database
def test_a_gate_with_a_warning_is_reviewed_first(site):
    answer = {"choice": "tech", "probabilities": {"tech": 0.9, "billing": 0.1}}
    imported(site, [record(row, "team", answer, "tech") for row in range(300)])

    page = site.page(P)

    assert 'action="/runs/1/publish"' not in page
    assert "Look at this before you publish" in site.page(link(page, "Review and publish"))


@one_database
def test_a_weak_group_that_the_average_hides_is_named_before_publishing(site):
    imported(site, in_languages(en=[("tech", 1.0, 996, 4)], de=[("tech", 1.0, 80, 20)]))

    page = site.page(P)

    for shown in (page, site.page(link(page, "language de"))):
        assert "It is clearly under the goal for language de." in words(shown)
