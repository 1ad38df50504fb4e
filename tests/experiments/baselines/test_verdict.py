import html
import re

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.datasets import Row
from app.core.db.tables.runs import Run
from app.experiments.baselines.choosing import default_baseline
from app.experiments.baselines.predictions import guesser
from app.runs.asking.columns import outcomes_of
from tests.databases import one_database
from tests.experiments.baselines.cases import KEYWORDS, TEAM, THREE, billing_if, imported, run_three, write
from tests.jev_server import Response
from tests.team import jsonl, tickets


def verdict(site, run, baseline=None, expect=200):
    return site.get(f"/runs/{run['id']}/verdict", expect, **({"baseline_id": baseline["id"]} if baseline else {}))


@pytest.mark.parametrize(
    ("jev_right", "keywords", "baseline_right", "expected", "sentence"),
    [
        (3, ["refund"], 2, "pass", "Jev beats the baseline"),
        (2, ["refund"], 2, "tie", "Jev only ties with the baseline"),
        (1, ["refund"], 2, "lost", "Jev loses to the baseline"),
        (3, ["refund", "paid"], 3, "too_easy", "The rows are too easy"),
    ],
)
def test_three_cases_reach_each_verdict(site, jev_right, keywords, baseline_right, expected, sentence):
    baseline = write(site, billing_if(*keywords))
    run = run_three(site, jev_right)
    got = verdict(site, run, baseline)
    assert (got["cases"], got["jev_correct"], got["baseline_correct"]) == (3, jev_right, baseline_right)
    assert got["verdict"] == expected
    assert sentence in site.page(f"/runs/{run['id']}/verdict")
    assert sentence in site.page(f"/runs/{run['id']}/verdict/summary")


def test_without_a_baseline_the_most_common_label_is_the_rival(site):
    run = run_three(site, 3)
    write(site, billing_if("refund", "paid"))
    got = verdict(site, run)
    assert (got["baseline_id"], got["baseline_correct"], got["verdict"]) == (None, 2, "pass")
    assert not got["written_after_run"]
    assert "beats the most common label" in site.page(f"/runs/{run['id']}/verdict", against="common")


def test_no_partial_credit_is_given_and_an_unanswered_case_is_wrong(site):
    rows, baseline = tickets(60), write(site, KEYWORDS)
    site.jev.fault = lambda call: Response(422, {"error": "no"}) if call.state == rows[5]["state"] else None
    run = site.run(rows)
    got = verdict(site, run, baseline)
    assert got["baseline_correct"] == sum(row["labels"]["mood"] != "middle" for row in rows)
    assert got["questions"]["team"]["baseline_correct"] == 60
    cases = site.get(f"/runs/{run['id']}/verdict/cases", baseline_id=baseline["id"], limit=100)["items"]
    assert (cases[5]["jev_correct"], cases[5]["answers"]["team"]["jev"]) == (False, None)
    assert got["jev_correct"] == sum(all(a["jev"] == a["gold"] for a in case["answers"].values()) for case in cases)


def test_every_count_on_the_page_opens_that_many_cases(site):
    write(site, KEYWORDS)
    page = site.page(f"/runs/{site.run(tickets(70))['id']}/verdict")
    links = re.findall(r'<a href="([^"]+)#cases">(\d+)(?: rows?)?</a>', page)
    assert len(links) == 4 + 3 * 3
    for link, count in links:
        assert re.search(rf"<h2>{count} rows?\b", site.page(html.unescape(link))), link


def test_a_baseline_is_marked_only_on_runs_whose_results_came_first(site):
    before = run_three(site, 3)
    baseline = write(site, billing_if("refund"))
    after = run_three(site, 3, fresh=True)
    assert [verdict(site, run, baseline)["written_after_run"] for run in (before, after)] == [True, False]
    marked = ["written after the run" in site.page(f"/runs/{run['id']}/verdict/summary") for run in (before, after)]
    assert marked == [True, False]
    assert site.page(f"/baselines/{baseline['id']}").count("written after the run") == 1


def test_a_finished_runs_text_is_read_once_for_a_baseline(site):
    baseline, run = write(site, billing_if("refund", "paid")), run_three(site, 3)
    assert verdict(site, run, baseline)["baseline_correct"] == 3
    with transaction() as session:
        session.execute(update(Row).values(state='"nothing"'))
    assert verdict(site, run, baseline)["baseline_correct"] == 3
    rescored = site.post(f"/runs/{run['id']}/rows/1/label", {"question": "team", "label": "billing", "reason": "a fee"})
    assert verdict(site, rescored, baseline)["baseline_correct"] == 2
    assert verdict(site, run, write(site, billing_if("refund", "paid")))["baseline_correct"] == 1


@pytest.mark.slow
def test_rules_line_up_with_rows_past_the_first_page_and_around_unlabeled_ones(site, monkeypatch):
    monkeypatch.setattr("app.experiments.baselines.predictions.PAGE_ROWS", 7)
    rows = [row | {"labels": {}} if place % 4 == 0 else row for place, row in enumerate(tickets(40))]
    got = verdict(site, site.run(rows), write(site, KEYWORDS))
    assert (got["cases"], got["questions"]["team"]["baseline_correct"]) == (30, 30)


def test_a_handicapped_baseline_is_warned_of_and_an_unrelated_one_refused(site):
    run = site.run(tickets(10))
    got = verdict(site, run, write(site, {"team": {"default": "biling"}}))
    assert got["baseline_correct"] == 0
    assert 'Did you mean "billing"?' in got["warnings"][0]
    assert 'does not answer "urgent", "mood"' in got["warnings"][1]
    unrelated = write(site, {"topic": {"default": "x"}})
    assert "answers none" in verdict(site, run, unrelated, 422)["detail"]
    assert "answers none" in site.page(f"/runs/{run['id']}/verdict", baseline_id=unrelated["id"])


def test_an_imported_run_takes_predictions_but_not_rules(site):
    run = imported(site, run_three(site, 3))
    predictions = site.upload("/projects/desk/baselines/import", jsonl(THREE[:2]))
    rules = write(site, billing_if("refund"))
    assert "imported run has none" in verdict(site, run, rules, 409)["detail"]
    assert verdict(site, run, predictions)["baseline_correct"] == 2
    page = site.page(f"/runs/{run['id']}/verdict")
    assert "imported without its text" in page
    assert "beats the baseline “rows.jsonl”" in page


def test_an_unfinished_run_has_no_verdict(site):
    run = {"id": site.start(THREE, TEAM)}
    assert "queued" in verdict(site, run, expect=409)["detail"]
    assert "The run is queued" in site.page(f"/runs/{run['id']}/verdict")
    assert "once it is done" in site.page(f"/runs/{run['id']}/verdict/summary")


def test_the_default_is_the_newest_baseline_that_answers_every_question_on_these_rows(site):
    run = site.run(tickets(10))
    write(site, KEYWORDS)
    fitting = write(site, KEYWORDS)
    write(site, billing_if("billing"))
    site.upload("/projects/desk/baselines/import", jsonl(tickets(10, start=100)))
    with transaction() as session:
        assert default_baseline(session, session.get(Run, run["id"])).id == fitting["id"]


def test_a_guesser_gives_label_names_for_each_kind_of_baseline(site):
    run = run_three(site, 3)
    rules, uploaded = (
        write(site, billing_if("refund")),
        site.upload("/projects/desk/baselines/import", jsonl(THREE[:2])),
    )
    with transaction() as session:
        stored = session.get(Run, run["id"])
        kinds = session.get(Baseline, rules["id"]), session.get(Baseline, uploaded["id"]), None
        outcomes = outcomes_of(session, stored)
        assert [guesser(session, stored, baseline)(session, stored, [2, 1]) for baseline in kinds] == [
            {1: {"team": "tech"}, 2: {"team": "tech"}},
            {1: {"team": "tech"}, 2: {}},
            {1: {"team": "billing"}, 2: {"team": "billing"}},
        ]
        so_far = outcomes.take(outcomes.position == 1)
        guess = guesser(session, stored, None, so_far)
        assert [row for row, said in guess(session, stored, [0, 1, 2]).items() if said] == [1]


def test_another_projects_baseline_is_not_found(site):
    run, foreign = run_three(site, 3), write(site, billing_if("refund"), "other")
    verdict(site, run, foreign, 404)
    limited = site.client("editor", "desk")
    for path in (f"/api/v1/baselines/{foreign['id']}", f"/projects/desk/baselines/new?like={foreign['id']}"):
        assert limited.get(path).status_code == 404


@one_database
def test_the_demo_models_verdict_is_not_called_jevs(site):
    run = site.run(THREE, TEAM, model="demo-model")
    summary = site.page(f"/runs/{run['id']}/verdict/summary")
    assert "demo model" in summary
    assert "Jev" not in summary


def test_a_pass_won_by_relabeling_toward_the_model_shows_the_verdict_without_it(site):
    baseline, run = write(site, billing_if("refund", "paid")), run_three(site, 2)
    assert verdict(site, run, baseline)["before_relabels"] is None
    rescored = site.post(f"/runs/{run['id']}/rows/2/label", {"question": "team", "label": "tech", "reason": "a bug"})
    got = verdict(site, rescored, baseline)
    assert got["verdict"] == "pass"
    assert got["before_relabels"] == {"relabels": 1, "jev_correct": 2, "baseline_correct": 3, "verdict": "too_easy"}
    path = f"/runs/{rescored['id']}/verdict"
    for shown in (path, path + "/summary", "/results", "/api/v1/results.md"):
        assert re.search(r"Without the 1 label changed.*too easy", site.page(shown)), shown
    assert '"1","too_easy"' in site.page("/api/v1/results.csv")


def test_a_baseline_stays_marked_as_late_on_every_run_that_has_the_same_answers(site):
    answer = site.jev.answer
    site.jev.answer = lambda state, asked: {"answers": {}} if "ticket 3 " in state else answer(state, asked)
    run = site.run(tickets(10))
    baseline, site.jev.answer = write(site, KEYWORDS), answer
    again = [("retry", None), ("repeat", {}), ("repeat", {"fresh": True})]
    runs = [site.finish(site.post(f"/runs/{run['id']}/{how}", body)["id"]) for how, body in again]
    assert [verdict(site, each, baseline)["written_after_run"] for each in runs] == [True, True, False]


def test_a_win_over_a_baseline_that_lacks_most_rows_is_no_pass_even_where_it_is_named(site):
    run, baseline = run_three(site, 3), site.upload("/projects/desk/baselines/import", jsonl(THREE[:1]))
    assert verdict(site, run, baseline)["verdict"] == "unjudged"
    assert "too incomplete" in site.page(f"/runs/{run['id']}/verdict", baseline_id=baseline["id"])


def test_a_cascades_fallback_is_not_the_one_to_beat(site):
    run = run_three(site, 2)
    before = site.get("/results")["items"]
    fallback = site.upload("/projects/desk/baselines/import", jsonl(THREE), fallback="true")
    assert (fallback["fallback"], site.get("/results")["items"]) == (True, before)
    assert verdict(site, run, fallback)["baseline_correct"] == 3
