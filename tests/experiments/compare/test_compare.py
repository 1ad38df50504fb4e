import html
import json
import re

import jev_eval
import pytest

from tests.databases import one_database
from tests.evals.runs import RUNS, generated, record, records_of, team_records
from tests.evals.test_compare import rival_of
from tests.experiments.baselines.cases import imported
from tests.team import QUESTIONS, jsonl, plausible, tickets

REWORDED = QUESTIONS | {"team": QUESTIONS["team"] | {"instructions": "Which <b>desk</b>?"}}


def load(site, records, slug="desk"):
    return site.upload(site.project(slug) + "/runs/import", jsonl(records))["id"]


def rival(site, run, **changes):
    return site.finish(site.post(f"/runs/{run['id']}/repeat", changes)["id"])


def assert_equals_jev_evals(site, a, b, tolerance=0):
    ours = site.get("/compare", a=load(site, a), b=load(site, b), tolerance=tolerance)["questions"]
    theirs = jev_eval.compare(a, b, tolerance).questions
    assert list(ours) == [other.qid for other in theirs]
    for other in theirs:
        assert other.fixes + other.breaks > 0
        for field in ("paired", "unpaired", "accuracy", "ece", "agreement", "fixes", "breaks"):
            assert ours[other.qid][field] == pytest.approx(getattr(other, field)), field


@pytest.mark.parametrize("name", RUNS)
def test_the_figures_equal_jev_evals(site, name):
    assert_equals_jev_evals(site, records_of(name), rival_of(records_of(name)))


def test_the_figures_with_a_tolerance_equal_jev_evals(site):
    assert_equals_jev_evals(site, generated(1), generated(2, start=50, worse=0.1), 1)


def test_nine_fixes_against_one_break_is_more_than_noise_and_five_to_one_is_not(site):
    def answers(wrong):
        return [
            record(row, "team", {"choice": "sales" if row in wrong else "tech", "confidence": 1}, "tech")
            for row in range(20)
        ]

    a, b, c = (load(site, answers(wrong)) for wrong in (range(9), [19], [0, 1, 2, 3, 19]))
    assert site.get("/compare", a=a, b=b)["questions"]["team"]["p_value"] == pytest.approx(2 * (1 + 10) / 1024)
    assert "B is better on team, by more than noise" in site.page("/compare", a=a, b=b)
    assert "B is worse on team, by more than noise" in site.page("/compare", a=b, b=a)
    assert "could be noise" in site.page("/compare", a=a, b=c)


@pytest.mark.slow
def test_a_rewording_shows_its_diff_and_its_fixed_rows_with_their_text(site):
    a = site.run(tickets(120))
    b = rival(site, a, question_set_id=site.questions(REWORDED))
    got = site.get("/compare", a=a["id"], b=b["id"])
    assert (got["repeat"], list(got["wording"]), got["questions"]["mood"]["flips"]) == (False, ["team"], 0)
    fixed = site.get("/compare/rows", a=a["id"], b=b["id"], question="team", change="fixed")
    assert fixed["total"] == got["questions"]["team"]["fixes"] > 1
    for row in fixed["items"]:
        assert row["a"]["predicted"] != row["b"]["predicted"] == row["state"].split()[2]
    confidences = [row["a"]["confidence"] for row in fixed["items"]]
    assert confidences == sorted(confidences, reverse=True)
    page = site.page("/compare", a=a["id"], b=b["id"])
    assert "Which<del> team</del><ins> &lt;b&gt;desk&lt;/b&gt;</ins>?" in page
    assert fixed["items"][0]["state"] in page


@pytest.mark.slow
def test_every_count_on_the_page_opens_that_many_rows(site):
    a, b = load(site, generated(1, 150)), load(site, generated(2, 150, start=20))
    page = site.page("/compare", a=a, b=b, question="urgent", target=0.8, tolerance=1)
    links = dict(re.findall(r'<a href="([^"]+change=[^"]+)#rows">\D*(\d+)', page))
    assert len({re.search(r"change=(\w+)", link)[1] for link in links}) == 12
    for link, count in links.items():
        assert re.search(rf"<h2>[^<]+: {count} rows?</h2>", site.page(html.unescape(link))), link


def test_a_repeat_counts_the_flips_that_cross_the_gate(site):
    def run(*answers):
        given = [{"choice": choice, "confidence": confidence} for choice, confidence in answers]
        return load(site, [record(row, "team", answer, "tech") for row, answer in enumerate(given)])

    a = run(("tech", 0.9), ("tech", 0.8), ("sales", 0.5), ("sales", 0.4), ("tech", 0.9))
    b = run(("tech", 0.7), ("sales", 0.7), ("tech", 0.6), ("sales", 0.4), ("sales", 0.9))
    counts = ("gate", "flips", "flips_across", "flips_past_gate", "crossings")
    got = site.get("/compare", a=a, b=b)
    assert (got["repeat"], [got["questions"]["team"][name] for name in counts]) == (True, [0.8, 3, 1, 2, 2])
    assert [site.get("/compare", a=a, b=b, gate=0.55)["questions"]["team"][name] for name in counts] == [
        0.55,
        3,
        1,
        3,
        1,
    ]
    across = site.get("/compare/rows", a=a, b=b, question="team", change="flipped_across")["items"]
    assert [row["a"]["position"] for row in across] == [1]
    assert "3 rows flip</a> between the identical runs" in site.page("/compare", a=a, b=b)


@pytest.mark.slow
def test_a_repeat_that_reused_answers_says_so_and_a_fresh_one_offers_the_live_gate(site):
    a = site.run(tickets(220))
    live = site.publish(a) and site.get("/projects/desk/thresholds.json")["questions"]["team"]["threshold"]
    site.jev.answer = plausible(worse_by=0.2)
    reused, fresh = (site.get("/compare", a=a["id"], b=rival(site, a, fresh=fresh)["id"]) for fresh in (False, True))
    assert "reused stored answers" in reused["warnings"][0]
    assert (fresh["warnings"], fresh["repeat"], fresh["questions"]["team"]["verdict"]) == ([], True, "worse")
    assert f"gate={live}" in site.page("/compare", a=a["id"], b=fresh["b"]["id"], question="team", target=0.99)


def test_another_version_behind_the_alias_is_no_repeat(site):
    a = site.run(tickets(5))
    site.jev.version = "jev-1.15.0"
    b = rival(site, a)
    assert not site.get("/compare", a=a["id"], b=b["id"])["repeat"]
    assert "<ins> (answered by jev-1.15.0)</ins>" in site.page("/compare", a=a["id"], b=b["id"])


def test_differing_labels_are_pointed_out(site):
    a, b = load(site, team_records((0.9, 5, 5))), load(site, team_records((0.9, 8, 2)))
    got = site.get("/compare", a=a, b=b)
    assert (got["questions"]["team"]["relabeled"], got["questions"]["team"]["fixes"]) == (3, 3)
    assert "differs between the runs on 3 paired rows" in got["warnings"][0]


def test_runs_of_two_projects_compare_unless_the_token_sees_only_one(site):
    own = site.run(tickets(10))
    foreign = imported(site, own, "other")
    rows = site.get("/compare/rows", a=foreign["id"], b=own["id"], question="team", change="paired")["items"]
    assert [row["state"] for row in rows] == [row["state"] for row in tickets(10)]
    assert f'<option value="{foreign["id"]}">other' in site.page(f"/runs/{own['id']}/compare")
    limited = site.client("viewer", "desk")
    for path in ("/compare", "/api/v1/compare", "/api/v1/compare/rows"):
        for a, b in ((own, foreign), (foreign, own)):
            assert limited.get(path, params={"a": a["id"], "b": b["id"], "question": "team"}).status_code == 404
    page = limited.get(f"/runs/{own['id']}/compare").text
    assert "another project" not in page
    assert "/repeat" not in page


def test_a_run_that_is_still_going_is_said_to_be_and_the_page_refreshes(site):
    a = site.run(tickets(10))
    b = site.post(f"/runs/{a['id']}/repeat", {"fresh": True})
    assert "is queued" in site.get("/compare", a=a["id"], b=b["id"])["warnings"][0]
    assert 'hx-trigger="every 3s"' in site.page("/compare", a=a["id"], b=b["id"])
    site.finish(b["id"])
    assert "hx-trigger" not in site.page("/compare", a=a["id"], b=b["id"])


def test_runs_with_nothing_in_common_list_their_unpaired_rows(site):
    a, b = load(site, team_records((0.9, 3, 0))), load(site, generated(0, 4, start=10))
    got = site.get("/compare", a=a, b=b)["questions"]
    assert {(each["paired"], each["verdict"]) for each in got.values()} == {(0, "unpaired")}
    for qid, each in got.items():
        assert site.get("/compare/rows", a=a, b=b, question=qid, change="unpaired")["total"] == each["unpaired"]
        assert "nothing to compare" in site.page("/compare", a=a, b=b, question=qid)


@one_database
def test_bad_terms_are_refused(site):
    a = load(site, team_records((0.9, 3, 0)))
    for terms in ({"target": 95}, {"target": "nan"}, {"gate": "nan"}, {"tolerance": -1}, {"b": 10**30}, {"b": ""}):
        site.get("/compare", 422, **{"a": a, "b": a} | terms)
    assert '"team"' in site.get("/compare/rows", 404, a=a, b=a, question="tem")["detail"]


@pytest.mark.slow
def test_two_runs_of_20000_rows_give_pages_of_bounded_size(site):
    def run(wrong_every):
        answers = (
            {"choice": "tech" if row % wrong_every else "sales", "confidence": row / 20_000} for row in range(20_000)
        )
        return load(site, [record(row, "team", answer, "tech") for row, answer in enumerate(answers)])

    pair = {"a": run(2), "b": run(3)}
    got = site.get("/compare", **pair)
    assert (got["questions"]["team"]["paired"], got["questions"]["team"]["fixes"]) == (20_000, 6666)
    assert len(json.dumps(got)) < 3000
    last = site.get("/compare/rows", **pair, question="team", change="fixed", offset=6650)
    assert (len(last["items"]), last["total"]) == (16, 6666)
    for view in ({}, {"change": "fixed", "offset": 5000}, {"change": "paired", "offset": 19_950}):
        assert len(site.page("/compare", **pair, **view)) < 100_000
    assert len(site.page(f"/runs/{pair['a']}/verdict", offset=19_000)) < 100_000


def test_any_state_comes_back_as_it_went_in(site):
    states = ["half \ud83d nul \x00 <script>", {"half \ud83d": ["\ud83d"]}, ""]
    rows = [{"state": state, "labels": {"team": "tech"}} for state in states]
    run = site.run(rows, model="demo-model")["id"]
    trial = {"questions": {"team": {"default": "tech"}}, "dataset_id": 1}
    for listed in (
        site.get("/compare/rows", a=run, b=run, question="team", change="paired")["items"],
        site.get(f"/runs/{run}/verdict/cases")["items"],
        site.get(f"/runs/{run}/rows", order="position")["items"],
        site.post("/projects/desk/baselines/preview", trial, 200)["rows"],
    ):
        assert [row["state"] for row in listed] == states
    site.call("PUT", f"/runs/{run}/rows/1/note", 200, json={"question": "team", "kind": "label_noise"})
    assert site.get("/results", text=True)["items"][0]["misses"][0]["state"] == states[1]
    for page in (f"/compare?a={run}&b={run}&change=paired", f"/runs/{run}/verdict", "/api/v1/results.md?text=true"):
        assert "<script>" not in site.page(page)


def test_a_comparison_says_how_many_repeated_rows_it_leaves_out(site):
    a, b = site.run(tickets(6) + tickets(3)), site.run(tickets(6) + tickets(1))
    team = site.get("/compare", a=a["id"], b=b["id"])["questions"]["team"]
    assert (team["paired"], team["unpaired"], team["repeats"]) == (6, 0, [3, 1])
    assert "leaves out 3 repeated rows of A and 1 of B" in site.page("/compare", a=a["id"], b=b["id"])
