import csv
import io

import pytest
from markdown_it import MarkdownIt
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import MissNote, Run, RunArrays
from app.runs.asking.arrays import kept, npz
from benchmarks.walk.__main__ import timing_of
from benchmarks.walk.steps import Step
from jevboard.formats.hashes import pairing_hash
from tests.databases import one_database
from tests.experiments.baselines.cases import TEAM, THREE, billing_if, run_three, write
from tests.team import QUESTIONS, jsonl, plausible, tickets

AWKWARD = "=SUM(A1) | <img src=x> **b** _i_ [a](http://b) `c` ~~d~~ &amp; \\"


def note(state, kind="label_noise", text="Could be either.", project_id=1):
    with transaction() as session:
        fields = {"question": "team", "kind": kind, "note": text, "author": "ana"}
        session.add(MissNote(project_id=project_id, state_hash=pairing_hash(state), **fields))


def records(site, **params):
    return list(csv.DictReader(io.StringIO(site.page("/api/v1/results.csv", **params).removeprefix("\ufeff"))))


def test_each_project_has_a_row_with_what_the_method_records(site):
    baseline = write(site, billing_if("refund"))
    site.jev.latency = 0.01
    first, latest = run_three(site, 1), run_three(site, 3, fresh=True)
    other = run_three(site, 1, "other")
    site.start(THREE, TEAM)
    desk, reused = site.get("/results")["items"]
    counts = (
        "project",
        "run_id",
        "cases",
        "jev_correct",
        "baseline_correct",
        "verdict",
        "baseline_id",
        "calls",
        "input_tokens",
    )
    assert [desk[name] for name in counts] == ["desk", latest["id"], 3, 3, 2, "pass", baseline["id"], 3, 300]
    assert [reused[name] for name in counts] == ["other", other["id"], 3, 1, 2, "lost", None, 3, 300]
    assert (desk["cost"], desk["answered_by"]) == (pytest.approx(300 * 0.042 / 1e6), ["jev-1.14.0"])
    assert desk["mean_latency"] >= 0.01
    assert [each["run_id"] for each in site.get("/results", runs="all", project="desk")["items"]] == [
        latest["id"],
        first["id"],
    ]
    assert "Jev passes in 1 of 2 projects" in site.page("/results")


def test_a_monitors_run_is_not_a_projects_result(site):
    own, watched = run_three(site, 3), run_three(site, 3)
    with transaction() as session:
        session.execute(update(Run).where(Run.id == watched["id"]).values(purpose="monitor"))
    assert [each["run_id"] for each in site.get("/results")["items"]] == [own["id"]]


def test_a_limited_token_sees_its_own_project_alone(site):
    run_three(site, 3), run_three(site, 3, "hidden")
    limited = site.client("viewer", "desk")
    for path in ("/results", "/api/v1/results", "/api/v1/results.md", "/api/v1/results.csv"):
        shown = limited.get(path, params={"runs": "all"}).text
        assert "desk" in shown
        assert "hidden" not in shown.replace('type="hidden"', "")
        assert limited.get(path, params={"project": "hidden"}).status_code == 404


def test_write_ups_are_exported_and_case_text_only_when_asked_for(site):
    run_three(site, 2)
    other = site.get(site.project("other"))["id"]
    note("I paid twice", "model_error", "Paying is billing.")
    note("the app crashes", "boundary_flip")
    note("a state of another dataset", text="Not about this run.")
    note("Please REFUND me", text="Not about this project.", project_id=other)
    (result,) = site.get("/results")["items"]
    assert [[each["position"] for each in result[part]] for part in ("misses", "fixed")] == [[2], [1]]
    assert [record["record"] for record in records(site)] == ["result", "miss", "fixed"]
    assert "Could be either." not in site.page("/results") + site.page("/api/v1/results.md")
    for path in ("/results", "/api/v1/results", "/api/v1/results.md", "/api/v1/results.csv"):
        without = site.page(path)
        assert "Paying is billing." in without
        assert "I paid twice" not in without
        assert "I paid twice" in site.page(path, text="true")


@one_database
def test_users_text_stays_text_in_both_exports(site):
    write(site, billing_if("refund"), name=AWKWARD)
    run_three(site, 2, name=AWKWARD)
    note("I paid twice", text=AWKWARD + "\n# heading")
    with transaction() as session:
        session.execute(update(Project).values(name=AWKWARD))
    result, miss = records(site)
    assert (result["run"], result["baseline"], miss["note"]) == ("'" + AWKWARD, "'" + AWKWARD, f"'{AWKWARD}\n# heading")
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(site.page("/api/v1/results.md"))
    spans = [child for token in tokens if token.type == "inline" for child in token.children]
    assert sum(AWKWARD in span.content for span in spans if span.type == "text") == 5
    assert sum(token.type == "td_open" for token in tokens) == 13
    assert "<img src=x>" not in site.page("/results")


@one_database
def test_the_demo_models_results_are_never_given_as_jevs(site):
    site.run(THREE, TEAM, model="demo-model")
    (result,), (record,) = site.get("/results")["items"], records(site)
    assert result["demo_model"]
    assert (record["jev_correct"], record["demo_model_correct"]) == ("", str(result["jev_correct"]))
    markdown, page = site.page("/api/v1/results.md"), site.page("/results")
    assert ("Demo model correct" in markdown, "Jev correct" in markdown) == (True, False)
    assert ("Demo model right" in page, "Jev right" in page, "Jev passes" in page) == (True, False, False)


@one_database
def test_with_no_finished_run_the_table_says_so(site):
    assert site.get("/results") == {"items": [], "total": 0}
    assert "No run has finished yet" in site.page("/results")
    assert records(site) == []


def standing(site, **params):
    return [(each["run_id"], each["verdict"]) for each in site.get("/results", **params)["items"]]


@pytest.mark.parametrize(
    ("rows", "flaw"),
    [
        ([row | {"state": row["state"] + "."} for row in THREE], "no more than half of the rows"),
        ([row | {"labels": {"team": "dept. 4"}} for row in THREE], "are none of the question"),
        ([row | {"labels": {"guess": "tech"}} for row in THREE], "it does not answer"),
    ],
)
def test_an_unusable_baseline_never_hands_jev_a_pass(site, rows, flaw):
    run = run_three(site, 3)
    site.upload("/projects/desk/baselines/import", jsonl(rows))
    assert standing(site) == [(run["id"], "unjudged")]
    for path in ("/results", "/api/v1/results.md", "/api/v1/results.csv", f"/runs/{run['id']}/verdict"):
        assert (flaw in site.page(path), "unjudged" in site.page(path)) == (True, True), path
    assert "unjudged" in site.page(f"/runs/{run['id']}/verdict/summary")

    write(site, billing_if("refund", "paid"))
    site.upload("/projects/desk/baselines/import", jsonl(rows))
    assert standing(site) == [(run["id"], "too_easy")]
    assert flaw in site.get("/results")["items"][0]["warnings"][0]


def test_a_baseline_for_other_questions_is_no_obstacle(site):
    write(site, {"spam": {"default": False}}, question_set_id=site.questions({"spam": {"kind": "noul"}}))
    run = run_three(site, 3)
    assert standing(site) == [(run["id"], "pass")]


@pytest.mark.slow
def test_the_result_is_the_latest_real_run_with_labels_however_others_are_corrected(site):
    old, new = run_three(site, 3), run_three(site, 1, fresh=True)
    correction = {"question": "team", "label": "billing", "reason": "a fee"}
    corrected = site.post(f"/runs/{old['id']}/rows/1/label", correction)
    demo = site.run(THREE, TEAM, model="demo-model")
    bare = run_three(site, 3)
    with transaction() as session:  # as a monitor's new rows, or an imported cache, can be
        outcomes = kept(session, bare["id"], "outcomes")
        unlabeled = npz(outcomes | {"gold": outcomes["gold"] * 0 - 1})
        session.execute(update(RunArrays).filter_by(run_id=bare["id"], name="outcomes").values(data=unlabeled))
    assert standing(site) == [(new["id"], "lost")]
    assert [run_id for run_id, _ in standing(site, runs="all")] == [each["id"] for each in (bare, new, corrected, demo)]
    for path in ("/results", "/api/v1/results.md", "/api/v1/results.csv"):
        assert "no labeled rows" in site.page(path, runs="all")
    latest = site.post(f"/runs/{new['id']}/rows/1/label", correction)
    assert standing(site)[0][0] == latest["id"]


def test_a_reworded_run_costs_one_call_a_row(site):
    first = site.run(tickets(10))
    reworded = site.questions(QUESTIONS | {"urgent": {"kind": "noul", "instructions": "Can it wait?"}})
    site.finish(site.post(f"/runs/{first['id']}/repeat", {"question_set_id": reworded})["id"])
    results = site.get("/results", runs="all")["items"]
    assert [(each["calls"], each["input_tokens"]) for each in results] == [(10, 1000), (10, 1000)]


@pytest.mark.slow
def test_no_page_or_export_says_only_that_jev_passes_while_production_is_failing(site):
    run = site.run(tickets(200))
    site.publish(run)
    assert "Jev passes in 1 of 1" in site.page("/results")
    site.jev.answer = plausible(worse_by=0.22)
    worse = site.run(tickets(200, start=200), fresh=True)
    assert site.post("/projects/desk/checks", {"run_id": worse["id"]})["status"] == "failed"
    (result,), summary = site.get("/results")["items"], " is failing"
    assert (result["verdict"], result["production"]["status"]) == ("pass", "failing")
    assert "Jev passes in 0 of 1" in site.page("/results")
    assert all(summary in site.page(path) for path in ("/results", "/api/v1/results.md", "/api/v1/results.csv"))


def test_a_retired_baseline_is_passed_over_and_named_if_it_fitted(site):
    run, strong = run_three(site, 3), write(site, billing_if("refund", "paid"))
    useless = site.upload("/projects/desk/baselines/import", jsonl([{"state": "else", "labels": {"team": "tech"}}]))
    assert site.call("PATCH", f"/baselines/{useless['id']}", 200, json={"retired": True})["retired_at"]
    assert site.get("/results")["items"][0]["warnings"] == []
    site.http.post(f"/baselines/{strong['id']}/retire", data={"retired": "true"})
    (result,) = site.get("/results")["items"]
    assert (result["verdict"], result["warnings"]) == (
        "pass",
        ['The baseline "keywords" fits this run, but is retired.'],
    )
    assert site.get(f"/runs/{run['id']}/verdict", baseline_id=strong["id"])["verdict"] == "too_easy"
    site.call("PATCH", f"/baselines/{strong['id']}", 200, json={"retired": False})
    assert standing(site) == [(run["id"], "too_easy")]


def test_calls_that_report_no_tokens_are_not_shown_as_free(site):
    site.jev.answer = lambda state, asked: {"answers": plausible()(state, asked)["answers"], "usage": None}
    site.run(tickets(3))
    (result,) = site.get("/results")["items"]
    assert (result["unmetered_calls"], result["cost"] > 0) == (3, True)
    assert all(", estimated" in site.page(path) for path in ("/results", "/api/v1/results.md"))


def test_a_remembered_result_follows_baselines_write_ups_and_names(site):
    run = run_three(site, 1)

    def shown():
        (result,) = site.get("/results")["items"]
        return result["run"], result["baseline"], [each["note"] for each in result["misses"] + result["fixed"]]

    assert shown() == (run["name"], "most common label", [])
    baseline = write(site, billing_if("refund"))
    assert shown()[1] == baseline["name"]
    site.call("PATCH", f"/baselines/{baseline['id']}", 200, json={"retired": True})
    assert shown()[1] == "most common label"
    note(THREE[0]["state"], text="Call Ana Quill.")
    assert shown()[2] == ["Call Ana Quill."]
    site.call("PATCH", f"/runs/{run['id']}", 200, json={"name": "For Ana Quill"})
    assert shown()[0] == "For Ana Quill"
    site.post("/projects/desk/erasures", {"text": "Ana Quill"})
    site.work()
    assert "Quill" not in str(shown())


@pytest.mark.slow
def test_more_projects_take_no_more_statements_even_when_they_are_judged_anew(site):
    def add(slug, *, scored):
        run = run_three(site, 1, slug)
        site.call("PUT", f"/runs/{run['id']}/rows/2/note", 200, json={"question": "team", "kind": "label_noise"})
        rules = write(site, billing_if("refund"), slug)
        if scored:  # rules read a run's text once, and commit what they found
            site.get(f"/runs/{run['id']}/verdict", baseline_id=rules["id"])

    def statements():
        timing = timing_of(Step("export", lambda: len(site.page("/api/v1/results.md"))), 1)
        return timing.first_statements, timing.statements

    add("desk", scored=False)
    first, again = statements()
    add("first", scored=False), add("second", scored=True), add("third", scored=True)

    assert statements() == (first, again)
    assert first > again > 0
