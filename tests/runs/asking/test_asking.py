"""What a run asks, and what it never pays for twice."""

import json
from collections import Counter

import pytest

from tests.jev_server import Response
from tests.team import QUESTIONS, jsonl, plausible, tickets

PINNED = "jev-1.14.0"


def test_one_call_a_row_asks_only_its_labeled_questions_and_never_sends_meta(site):
    rows = tickets(4)
    del rows[1]["labels"]["mood"]
    rows[2]["labels"] = {}
    run = site.run(rows)
    asked = {call.state: list(call.body["questions"]) for call in site.jev.calls}
    assert asked == {
        rows[0]["state"]: list(QUESTIONS),
        rows[1]["state"]: ["team", "urgent"],
        rows[3]["state"]: list(QUESTIONS),
    }
    assert all(set(call.body) == {"model", "state", "questions"} for call in site.jev.calls)
    assert (run["rows"], run["rows_done"], run["calls"], run["input_tokens"]) == (4, 4, 3, 300)
    assert run["cost"] == 300 / 1e6 * 0.042
    assert run["answered_by"] == [PINNED]


@pytest.mark.slow
def test_a_repeated_state_is_paid_for_once_and_scored_every_time(site):
    site.jev.latency = 0.02
    for fresh in (False, True):
        site.jev.calls.clear()
        run = site.run(tickets(20) * 60, fresh=fresh)
        assert (len(site.jev.calls), run["calls"], run["rows_done"]) == (20, 20, 1200)
        report = site.get(f"/runs/{run['id']}/report")
        assert (report["questions"]["team"]["n"], report["questions"]["team"]["states"]) == (1200, 20)
        assert report["usage"]["calls"] == 20


def test_a_rerun_under_an_alias_makes_one_call_and_under_a_pin_none(site):
    first = site.run(tickets(30))
    site.jev.answer = plausible(worse_by=1)
    again, pinned = site.run(tickets(30), slug="other"), site.run(tickets(30), model=PINNED)
    assert (first["calls"], again["calls"], pinned["calls"], len(site.jev.calls)) == (30, 1, 0, 31)
    reports = [site.get(f"/runs/{run['id']}/report") for run in (first, again, pinned)]
    assert reports[0]["questions"] == reports[1]["questions"] == reports[2]["questions"]
    assert [report["usage"]["input_tokens"] for report in reports] == [3000] * 3


@pytest.mark.slow
def test_the_call_that_learns_the_version_goes_to_a_row_that_needs_one(site):
    site.run(tickets(1200))
    assert site.run(tickets(1205))["calls"] == 5


def test_a_new_question_is_asked_alone(site):
    site.run(tickets(10), {"team": QUESTIONS["team"]})
    site.jev.calls.clear()
    site.run(tickets(10), {"urgent": QUESTIONS["urgent"], "team": QUESTIONS["team"]})
    assert [list(call.body["questions"]) for call in site.jev.calls] == [["urgent"]] * 10


def test_reordered_options_and_reordered_state_keys_are_other_questions(site):
    site.jev.answer = lambda state, questions: {"answers": {"team": {"choice": "tech", "confidence": 0.9}}}
    swapped = QUESTIONS["team"] | {"options": {"tech": "faults", "billing": "money"}}
    rows = [{"state": state, "labels": {"team": "tech"}} for state in ({"a": 1, "b": 2}, {"b": 2, "a": 1})]
    assert site.run(rows, {"team": QUESTIONS["team"]}, model=PINNED)["calls"] == 2
    assert site.run(rows, {"team": swapped}, model=PINNED)["calls"] == 2
    assert list(site.jev.calls[-1].body["questions"]["team"]["criteria"]) == ["tech", "billing"]


def test_a_moved_alias_reuses_nothing_from_the_old_version(site):
    site.run(tickets(10))
    site.jev.version = "jev-1.16.0"
    moved = site.run(tickets(10))
    assert (moved["calls"], moved["answered_by"]) == (10, ["jev-1.16.0"])
    assert site.run(tickets(10), model=PINNED)["calls"] == 0


def test_a_version_that_changes_in_mid_run_is_named_and_one_step_asks_the_rest_again(site):
    site.set(concurrency=1)
    site.jev.fault = lambda call: len(site.jev.calls) == 5 and setattr(site.jev, "version", "jev-1.16.0")
    mixed = site.run(tickets(10))
    assert mixed["answered_by"] == [PINNED, "jev-1.16.0"]
    assert "changed in mid-run" in mixed["warnings"][0]
    again = site.finish(site.post(f"/runs/{mixed['id']}/repeat")["id"])
    assert (again["calls"], again["answered_by"], again["source_id"]) == (4, ["jev-1.16.0"], mixed["id"])


def test_a_server_that_names_no_version_is_cached_by_the_requested_name(site):
    site.jev.version = None
    first, again = site.run(tickets(5)), site.run(tickets(5))
    assert (first["calls"], again["calls"], again["answered_by"]) == (5, 1, [])
    assert "cannot be seen" in again["warnings"][0]
    assert site.run(tickets(5), model="another")["calls"] == 5


@pytest.mark.parametrize("asked", ["typesafe-ai/jev", "jev-latest"])
def test_a_gateways_alias_is_no_version(site, asked):
    site.jev.version = "typesafe-ai/jev"
    first, again = site.run(tickets(3), model=asked), site.run(tickets(3), model=asked)
    assert (first["answered_by"], again["answered_by"], again["calls"]) == ([], [], 1)
    assert "cannot be seen" in again["warnings"][0]


def test_a_fresh_run_pays_again_and_later_runs_keep_the_oldest_answers(site):
    first = site.run(tickets(40))
    site.jev.answer = plausible(worse_by=1)
    fresh, later = site.run(tickets(40), fresh=True), site.run(tickets(40), model=PINNED)
    accuracy = [site.get(f"/runs/{run['id']}/report")["questions"]["team"]["accuracy"] for run in (first, fresh, later)]
    assert fresh["calls"] == 40
    assert accuracy[0] == accuracy[2] > accuracy[1] == 0


def test_two_runs_that_want_the_same_answers_pay_once(site):
    ids = [site.start(tickets(50), model=PINNED) for _ in range(2)]
    assert sum(site.finish(run_id)["calls"] for run_id in ids) == len(site.jev.calls) == 50


def test_a_rejected_row_is_recorded_and_asked_again_by_a_rerun_or_a_retry(site):
    rows = tickets(12)
    refused = {rows[0]["state"], rows[7]["state"]}
    over = Response(400, {"detail": {"error_type": "max_tokens_exceeded"}})
    site.jev.fault = lambda call: call.state in refused and over
    run = site.run(rows)
    assert (run["rows_done"], run["rows_rejected"], run["calls"]) == (12, 2, 10)
    assert set(Counter(call.state for call in site.jev.calls).values()) == {1}
    report = site.get(f"/runs/{run['id']}/report")
    assert (report["questions"]["team"]["n"], report["questions"]["team"]["unanswered"]) == (10, 2)
    assert report["usage"]["rejected"] == 2

    refused.remove(rows[0]["state"])
    site.jev.calls.clear()
    retried = site.finish(site.post(f"/runs/{run['id']}/retry")["id"])
    assert sorted(call.state for call in site.jev.calls) == sorted([rows[0]["state"], rows[7]["state"]])
    assert (retried["rows_done"], retried["rows_rejected"], retried["calls"]) == (12, 1, 1)
    assert site.get(f"/runs/{run['id']}") == run

    refused.clear()
    rerun = site.run(rows)
    assert (rerun["rows_rejected"], rerun["calls"]) == (0, 1)
    assert "no unanswered rows" in site.post(f"/runs/{rerun['id']}/retry", expect=409)["detail"]


def test_an_unusable_answer_is_never_reused_but_its_neighbours_are(site):
    sound = site.jev.answer

    def spoiled(state, questions):
        body = sound(state, questions)
        body["answers"]["team"] = {"choice": "nobody", "confidence": float("nan")}
        return body

    site.jev.answer = spoiled
    run = site.run(tickets(3) * 2)
    assert (run["calls"], run["rows_unanswered"], run["rows_rejected"]) == (3, 6, 0)
    lines = [json.loads(line) for line in site.page(f"/api/v1/runs/{run['id']}/cache.jsonl").splitlines()]
    assert {line["unusable"] for line in lines if line["id"] == "team"} == {
        "the answer 'nobody' is not one of the options"
    }
    site.jev.answer = sound
    site.jev.calls.clear()
    site.run(tickets(3))
    assert [list(call.body["questions"]) for call in site.jev.calls] == [["team"]] * 3


def test_a_label_that_does_not_fit_stops_the_run_before_any_call(site):
    rows = tickets(5)
    rows[1]["labels"]["team"], rows[3]["labels"]["urgent"] = "biling", "maybe"
    body = {"dataset_id": site.dataset(rows), "question_set_id": site.questions()}
    for path in ("runs", "runs/estimate"):
        assert [problem["line"] for problem in site.post(f"/projects/desk/{path}", body, 422)["problems"]] == [2, 4]
    site.work()
    assert (site.get("/projects/desk/runs")["total"], site.jev.calls) == (0, [])


@pytest.mark.slow
def test_the_estimate_counts_what_the_run_then_does(site):
    site.run(tickets(10))
    rows = [*tickets(25), *tickets(2, 20), {"state": "no labels", "labels": {}}]
    rows[12]["state"] = rows[12]["state"].replace("ticket", "t" * 140_000)
    body = {"dataset_id": site.dataset(rows), "question_set_id": site.questions()}
    estimate = site.post("/projects/desk/runs/estimate", body, 200)
    assert [estimate[name] for name in ("calls", "cached", "repeated", "unlabeled")] == [15, 10, 2, 1]
    assert (estimate["version"], estimate["near_budget"], estimate["near_budget_rows"]) == (PINNED, 1, [12])
    assert estimate["input_tokens"] > 35_000 + 15 * 300
    assert site.post("/projects/desk/runs/estimate", body | {"fresh": True}, 200)["calls"] == 25
    assert site.finish(site.post("/projects/desk/runs", body)["id"])["calls"] == 15


def test_an_estimate_from_a_sample_never_says_that_every_answer_is_cached(site):
    def estimated(rows):
        body = {"dataset_id": site.dataset(rows), "question_set_id": questions}
        page = site.page("/projects/desk/runs/new", **body)
        return site.post("/projects/desk/runs/estimate", body, 200), "Every answer is cached" in page

    known, new = tickets(2)
    questions = site.run([known])["question_set_id"]
    estimate, says_so = estimated([known] * 1000)
    assert (estimate["calls"], estimate["exact"], says_so) == (0, True, True)
    estimate, says_so = estimated([known] * 1001)
    assert (estimate["calls"], estimate["cached"], estimate["exact"], says_so) == (0, 1001, False, False)
    estimate, _ = estimated([known] * 3000 + [new])
    assert (estimate["calls"], estimate["cached"]) == (1, 3000)


def test_an_estimate_from_a_sample_counts_no_more_calls_than_there_are_texts(site):
    body = {"dataset_id": site.dataset(tickets(300) * 8), "question_set_id": site.questions()}
    estimate = site.post("/projects/desk/runs/estimate", body, 200)
    assert (estimate["calls"], estimate["repeated"]) == (300, 2100)
    assert 300 * 300 < estimate["input_tokens"] < 300 * 450


def test_a_run_reads_the_version_that_it_was_given(site):
    dataset = site.dataset(tickets(3))
    site.upload(f"/datasets/{dataset}/rows", jsonl(tickets(4, 3)))
    body = {"dataset_id": dataset, "question_set_id": site.questions()}
    assert site.post("/projects/desk/runs", body | {"version": 1})["rows"] == 3
    assert site.post("/projects/desk/runs", body)["rows"] == 7
    site.post("/projects/desk/runs", body | {"version": 3}, 404)


def test_a_run_asks_the_datasets_own_questions_unless_others_are_named(site):
    own = site.questions()
    labeled, bare = site.dataset(tickets(3), question_set_id=own), site.dataset(tickets(3))
    newest = site.questions({"team": QUESTIONS["team"]})
    form = "/projects/desk/runs/new"
    assert f"/question-sets/{own}" in site.http.get(form, params={"dataset_id": labeled}).text
    assert f'<option value="{newest}" selected' in site.http.get(form, params={"dataset_id": bare}).text

    site.http.post(form, data={"dataset_id": labeled, "question_set_id": ""})
    assert [run["question_set_id"] for run in site.get("/projects/desk/runs")["items"]] == [own]
    assert "no questions of its own" in site.post("/projects/desk/runs", {"dataset_id": bare}, 422)["detail"]
