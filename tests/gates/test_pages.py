import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.databases import sqlite_only
from tests.evals.runs import team_records, urgent_records
from tests.team import tickets
from tests.thresholds.files import imported, ladder, link, three_questions, words

pytestmark = sqlite_only


def gates(site, run, expect=200, **fields):
    return site.page(f"/runs/{run['id']}/gates", expect, **fields)


def test_the_page_leads_with_the_sentence_and_sets_the_certified_gate_beside_it(site):
    page = gates(site, ladder(site), target_accuracy="90%", guard="none")

    assert "Gate at 0.70: handles 75% of rows at 92.0% (88–95%), n = 400." in words(page)
    assert "It handles 50% of rows at 98.0% (95–99%)." in words(page)
    assert "random sample of your traffic" in words(page)
    assert "Gate at 0.90:" in words(site.page(link(page, "Use the certified gate")))


def test_where_nothing_can_be_certified_the_page_offers_what_can(site):
    page = gates(site, ladder(site), target_accuracy="99", certify="95")

    assert re.search(r"No gate for team\. No threshold can be certified at 99%.* About [\d,]+ more labels", words(page))
    assert "Review and publish" not in page
    assert "At least 95" in words(site.page(link(page, "Certify ")))


def test_the_composite_leads_and_a_gate_that_is_left_out_says_why(site):
    page = words(gates(site, three_questions(site), target_accuracy="85", certify="95", **{"target.urgent": "100"}))

    assert re.search("(mood|team) limits it most", page)
    assert "Explore the composite" in page
    assert "Left out. No threshold can be certified at 100% accuracy" in page


@pytest.mark.parametrize("gate", ["_row", "mood", "urgent", "urgent yes@0.8"])
def test_each_count_links_to_that_many_rows(site, gate):
    run = three_questions(site)
    page = gates(site, run, target_accuracy="85", yes_precision="80", tolerance=1, gate=gate, threshold="0.6")

    counts = re.findall(r'href="(/runs/\d+/rows[^"]*)"[^>]*>(?:<span[^>]*>|n = )?(\d+)', page)

    assert len(counts) > 15
    for address, count in counts:
        filters = dict(parse_qsl(urlsplit(html.unescape(address)).query))
        assert site.get(f"/runs/{run['id']}/rows", **filters, limit=1)["total"] == int(count), address


def test_a_submitted_form_and_a_moved_target_lead_to_a_short_address(site):
    path = f"/runs/{three_questions(site)['id']}/gates"
    form = {"aim": "target_accuracy", "target_accuracy": "0.9", "max_escalation": "30", "seed": "0", "certify": ""}
    moved = {"target_accuracy": "90", "yes_precision": "90", "move_target": "85"}

    def lands(**fields):
        return site.http.get(path, params=fields).headers["location"].removeprefix(path)

    assert lands(**form) == "?target_accuracy=90"
    assert lands(**moved) == "?target_accuracy=85&yes_precision=90"
    assert lands(**moved, gate="team") == "?target_accuracy=90&yes_precision=90&target.team=85&gate=team"
    assert lands(**moved, gate="urgent yes@0.9") == "?target_accuracy=90&yes_precision=85&gate=urgent+yes%400.85"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"target_accuracy": "950"}, "not '950'"),
        ({"aim": "max_escalation"}, "Enter a maximum escalation"),
        ({"target_accuracy": "90", "seed": "x"}, "Seed: input should be a valid integer"),
        ({"target_accuracy": "90", "target.none": "90"}, "the run's questions are"),
        ({"threshold": "high"}, "A gate must be a confidence"),
        ({"slice": "colour"}, "use length or meta"),
        ({"volume": "many"}, "Rows a month must be a number"),
    ],
)
def test_a_mistake_is_explained_beside_the_form(site, fields, said):
    page = gates(site, three_questions(site, 60), 422, **fields)

    assert said in words(page)
    assert f'value="{fields.get("target_accuracy", "95")}"' in page


def test_the_page_starts_from_the_goal_in_production(site):
    site.publish(three_questions(site), target_accuracy=0.85, targets={"mood": 0.8})

    page = gates(site, ladder(site))

    assert "Taken from revision 1" in words(page)
    assert link(page, "Review and publish").endswith("/publish?target_accuracy=85")


def test_an_unfinished_run_is_marked_partial_from_its_first_moment(site):
    run = {"id": site.start(tickets(600), max_cost=0.001)}
    assert "No scored rows" in gates(site, run)
    site.finish(run["id"], "paused")

    page = gates(site, run, target_accuracy="80")
    preview = site.page(f"/runs/{run['id']}/publish", target_accuracy="80")

    assert "partial" in words(page)
    assert "Gate at" in words(page)
    assert "Review and publish" not in page
    assert "The run is unfinished" in preview
    assert 'method="post" action="/runs/1/publish"' not in preview


@pytest.mark.parametrize(
    "records",
    [team_records((0.9, 0, 60)), team_records((1.0, 1, 0)), team_records((None, 60, 0)), urgent_records((0.2, 0, 60))],
    ids=["all wrong", "one row", "all unanswered", "never yes"],
)
def test_the_pages_cope_with_runs_that_allow_no_useful_gate(site, records):
    run = imported(site, records)
    views = [{"certify": "95"}, {"threshold": "1"}, {"gate": "urgent yes@0.9"}, {"max_escalation": "0"}]

    for view in views:
        goal = ({} if "max_escalation" in view else {"target_accuracy": "90"}) | {"yes_precision": "90"} | view
        assert "Goal" in gates(site, run, **goal, volume="100", wrong_cost="0", escalation_cost="0")
        assert "Publish to production" in site.page(f"/runs/{run['id']}/publish", **goal)
