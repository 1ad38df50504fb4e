import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.databases import one_database
from tests.evals.runs import team_records, urgent_records
from tests.publishing.revisions.files import imported, ladder, link, three_questions, words
from tests.team import tickets


def gates(site, run, expect=200, **fields):
    return site.page(f"/runs/{run['id']}/gates", expect, **fields)


@one_database
def test_the_page_leads_with_the_sentence_and_sets_the_certified_gate_beside_it(site):
    page = gates(site, ladder(site), target_accuracy="90%", guard="none")

    assert (
        "From a confidence of 0.70, the gate handles 300 of 400 rows (75.0%) at 92.0% accuracy (88.4–94.6%)"
        in words(page)
    )
    assert "It is not certified, so it promises only the low end of that range: at least 88.3%" in words(page)
    assert "It handles 200 of 400 rows (50.0%) at 98.0% accuracy." in words(page)
    assert "Certified: 0.90. It handles 50.0%, and promises 90%." in words(page)
    assert "random sample of your traffic" in words(page)
    certified = words(site.page(link(page, "Use the certified gate")))
    assert "From a confidence of 0.90, the gate " in certified
    assert "Certifying costs 25.0 points of the share handled. The best estimate handles 75.0%" in certified


@one_database
def test_where_nothing_can_be_certified_the_page_offers_what_can(site):
    page = gates(site, ladder(site), target_accuracy="99", certify="95")

    assert re.search(
        r"No gate for team\. These rows cannot certify 99%, only [\d.]+%\. About [\d,]+ more labels", words(page)
    )
    assert "Review and publish" not in page
    assert "At least 95" in words(site.page(link(page, "Certify ")))


@one_database
def test_the_composite_leads_and_a_gate_that_is_left_out_says_why(site):
    page = words(gates(site, three_questions(site), target_accuracy="85", certify="95", **{"target.urgent": "100"}))

    assert re.search("(mood|team) limits it most", page)
    assert "The whole row goes by its lowest confidence" in page
    assert "Left out. These rows cannot certify 100%" in page


@pytest.mark.parametrize("gate", ["_row", "mood", "urgent", "urgent yes@0.8"])
def test_each_count_links_to_that_many_rows(site, gate):
    run = three_questions(site)
    page = gates(site, run, target_accuracy="85", yes_precision="80", tolerance=1, gate=gate, threshold="0.6")

    counts = re.findall(r'href="(/runs/\d+/rows[^"]*)"[^>]*>(?:<span[^>]*>|n = )?(\d+)', page)

    assert len(counts) > 15
    for address, count in counts:
        filters = dict(parse_qsl(urlsplit(html.unescape(address)).query))
        assert site.get(f"/runs/{run['id']}/rows", **filters, limit=1)["total"] == int(count), address


@one_database
def test_a_submitted_form_and_a_moved_target_lead_to_a_short_address(site):
    path = f"/runs/{three_questions(site)['id']}/gates"
    form = {"aim": "target_accuracy", "target_accuracy": "0.9", "max_escalation": "30", "seed": "0", "certify": ""}
    moved = {"target_accuracy": "90", "yes_precision": "90", "move_target": "85"}

    def lands(**fields):
        return site.http.get(path, params=fields).headers["location"].removeprefix(path)

    assert lands(**form) == "?target_accuracy=90"
    assert lands(**moved) == "?target_accuracy=90&yes_precision=90&target._row=85"
    assert lands(max_escalation="30", move_target="85") == "?max_escalation=30&target._row=85"
    assert lands(**moved, gate="team") == "?target_accuracy=90&yes_precision=90&target.team=85&gate=team"
    assert lands(**moved, gate="urgent yes@0.9") == "?target_accuracy=90&yes_precision=85&gate=urgent+yes%400.85"


@one_database
@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"target_accuracy": "950"}, "not '950'"),
        ({"aim": "max_escalation"}, "Enter a maximum escalation"),
        ({"target_accuracy": "90", "seed": "x"}, "Seed: "),
        ({"target_accuracy": "90", "target.none": "90"}, "the run's questions are"),
        ({"threshold": "high"}, "A gate must be a confidence"),
        ({"slice": "colour"}, "use length or meta"),
        ({"volume": "many"}, "Rows a month must be a whole number"),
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


@pytest.mark.slow
def test_an_unfinished_run_is_marked_partial_from_its_first_moment(site):
    run = {"id": site.start(tickets(600), max_cost=0.001)}
    assert "No scored rows" in gates(site, run)
    site.finish(run["id"], "paused")

    page = gates(site, run, target_accuracy="80")
    preview = site.page(f"/runs/{run['id']}/publish", target_accuracy="80")

    assert "partial" in words(page)
    assert "the gate handles" in words(page)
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


@one_database
def test_a_mistake_in_the_explorer_leaves_the_page_and_what_was_typed(site):
    typed = {"threshold": "0.8.2", "volume": "50k", "wrong_cost": "50.000", "escalation_cost": "0,50"}

    page = gates(site, ladder(site), 422, target_accuracy="90", **typed)

    assert all(f'value="{text}"' in page for text in typed.values())
    assert "Move the gate by hand" in words(page)
    assert "A wrong answer's cost could be read in two ways. Type 50000 or 50." in words(page)


@one_database
@pytest.mark.parametrize(("typed", "shown", "next_up"), [("0.825", "0.825", "0.90"), ("5%", "0.05", "0.50")])
def test_a_typed_gate_stays_as_typed_and_says_which_rows_it_takes(site, typed, shown, next_up):
    page = gates(site, ladder(site), target_accuracy="90", threshold=typed)

    assert f"Setting this gate to {shown} changes no other" in words(page)
    assert f"The next confidence in this run is {next_up}" in words(page)
    assert ("It is under the goal of 90%" in words(page)) == (shown == "0.05")
    used = site.page(link(page, "Use this gate"))
    assert f"From a confidence of {shown}, the gate " in words(used)
    assert "From a confidence of 0.70, the gate " in words(site.page(link(used, "Let the goal pick")))


@one_database
def test_reviewing_takes_the_gate_where_it_was_moved_and_leaves_a_certified_one_that_was_not(site):
    path = f"/runs/{ladder(site)['id']}"

    def lands(threshold):
        fields = {"target_accuracy": "90", "certify": "95", "threshold": threshold, "then": "publish"}
        return site.http.get(f"{path}/gates", params=fields).headers["location"].removeprefix(path)

    assert lands("82%") == "/publish?target_accuracy=90&certify=95&threshold.team=0.82"
    assert lands("90%") == "/publish?target_accuracy=90&certify=95"


@one_database
def test_with_too_few_rows_the_explorer_offers_no_gate(site):
    run = imported(site, team_records((0.9, 20, 0), (0.6, 5, 5)))

    page = gates(site, run, threshold="0.9")

    assert "No gate can be published from so few rows" in words(page)
    assert "Use this gate" not in page
    assert site.post(f"/runs/{run['id']}/explorer", {"target_accuracy": 0.9}, 200)["goal"] is None


@one_database
@pytest.mark.parametrize(("action", "mood"), [("look:mood", "0.5"), ("pick:mood", None)])
def test_a_moved_gate_stays_when_another_is_looked_at_or_picked_again(site, action, mood):
    moved = {"target_accuracy": "85", "threshold.mood": "0.5", "gate": "team", "threshold": "0.55", "then": action}

    response = site.http.get(f"/runs/{three_questions(site)['id']}/gates", params=moved)

    fields = dict(parse_qsl(urlsplit(response.headers["location"]).query))
    assert (fields.get("threshold.team"), fields.get("threshold.mood")) == ("0.55", mood)


@one_database
def test_a_goal_that_cannot_be_used_is_refused_without_the_names_of_the_api(site):
    run, escalation, one_decides = (
        three_questions(site),
        {"max_escalation": 30},
        {"target_accuracy": 90, "gated.mood": 1},
    )
    refusals = {
        "Weak options can be found only with target accuracy.": escalation | {"escalate": "auto"},
        "promises an accuracy, so it cannot go with maximum escalation.": escalation | {"then": "certify"},
        "A limit on misses is set for 'team', so add it to": one_decides | {'missed.{"team":["tech"]}': 5},
        "'team' has answers that always escalate, so add it to": one_decides | {"escalate": '{"team":["tech"]}'},
        "The goal always escalates 'gone', but the answers to team": escalation | {"escalate": '{"team":["gone"]}'},
    }
    for said, fields in refusals.items():
        assert said in html.unescape(words(gates(site, run, 422, **fields)))
