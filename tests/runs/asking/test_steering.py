"""Pausing, resuming, cancelling and capping a run, and sharing the worker."""

from datetime import timedelta

import pytest

from app.runs.asking import columns, tasks
from app.runs.asking.store import RunStore
from tests.databases import one_database
from tests.jev_server import Response
from tests.team import QUESTIONS, tickets
from tests.whole.routes import address, routes_of

A_CALL = 100 / 1e6 * 0.042


def after_calls(site, calls, path):
    """Post to `path` while the server is answering its nth call."""
    site.set(concurrency=4)
    site.jev.latency = 0.02
    site.jev.fault = lambda call: (
        len(site.jev.calls) >= calls and not posted and posted.append(site.post(path, expect=200))
    )
    posted = []


@pytest.mark.slow
def test_a_pause_keeps_the_calls_in_flight_and_a_resume_pays_for_none_again(site):
    run_id = site.start(tickets(300))
    after_calls(site, 20, f"/runs/{run_id}/pause")
    paused = site.finish(run_id, "paused")
    assert 20 <= paused["rows_done"] == len(site.jev.calls) < 300
    report = site.get(f"/runs/{run_id}/report")
    assert (report["partial"], report["questions"]["team"]["n"]) == (True, paused["rows_done"])
    assert "partial" in site.page(f"/runs/{run_id}")
    site.jev.latency = 0
    assert site.post(f"/runs/{run_id}/resume", expect=200)["status"] == "queued"
    assert site.finish(run_id)["calls"] == len(site.jev.calls) == 300
    assert not site.get(f"/runs/{run_id}/report")["partial"]


@pytest.mark.slow
def test_a_cancelled_run_stays_stopped_and_leaves_its_answers_in_the_cache(site):
    run_id = site.start(tickets(300))
    after_calls(site, 20, f"/runs/{run_id}/cancel")
    cancelled = site.finish(run_id, "cancelled")
    assert "cannot be resumed" in site.post(f"/runs/{run_id}/resume", expect=409)["detail"]
    site.jev.latency = 0
    assert site.run(tickets(300))["calls"] == 300 - cancelled["calls"] > 0


def test_a_finished_run_cannot_be_changed(site):
    run = site.run(tickets(2))
    for action in ("pause", "resume", "cancel"):
        site.post(f"/runs/{run['id']}/{action}", expect=409)
    assert site.get(f"/runs/{run['id']}") == run


@pytest.mark.slow
def test_a_cap_pauses_the_run_before_it_spends_more(site):
    site.jev.latency = 0.01
    run = site.finish(site.start(tickets(100), max_cost=25 * A_CALL), "paused")
    assert run["calls"] == len(site.jev.calls) == 25
    assert "spending cap" in run["error"]
    assert "higher max_cost" in site.post(f"/runs/{run['id']}/resume", expect=409)["detail"]
    site.post(f"/runs/{run['id']}/resume", {"max_cost": 60 * A_CALL}, 200)
    assert site.finish(run["id"], "paused")["calls"] == 60
    site.post(f"/runs/{run['id']}/resume", {"max_cost": None}, 200)
    assert site.finish(run["id"])["calls"] == len(site.jev.calls) == 100


def test_a_cap_that_is_just_enough_or_is_not_needed_lets_the_run_finish(site):
    assert site.run(tickets(10) * 3, max_cost=10 * A_CALL)["calls"] == 10
    assert site.run(tickets(10), max_cost=0, model="jev-1.14.0")["calls"] == 0
    assert site.finish(site.start(tickets(11), max_cost=0), "paused")["calls"] == 0


@pytest.mark.parametrize(
    ("usage", "tokens", "unmetered"), [({}, 315, 4), ({"input_tokens": 0}, 315, 4), ({"input_tokens": 99.5}, 100, 0)]
)
def test_a_cap_holds_where_tokens_are_not_reported_or_not_whole(site, usage, tokens, unmetered):
    # 8 characters of state and 49 of question are 15 tokens, and a call adds 300.
    rows = [{"state": f"ticket {n}", "labels": {"urgent": True}} for n in range(10)]
    site.jev.answer = lambda state, questions: {"answers": {"urgent": {"noul": 0.9}}, "usage": usage}
    cap = 4.5 * tokens / 1e6 * 0.042
    run = site.finish(site.start(rows, {"urgent": QUESTIONS["urgent"]}, max_cost=cap), "paused")
    assert (run["calls"], run["input_tokens"], run["calls_unmetered"]) == (4, 4 * tokens, unmetered)
    assert any("estimated from the text" in warning for warning in run["warnings"]) == bool(unmetered)
    if not usage:
        assert site.get(f"/runs/{run['id']}/report")["usage"]["unmetered_cost"] == pytest.approx(run["cost"])


def test_a_cap_is_lifted_only_by_asking_for_that(site):
    run = site.finish(site.start(tickets(5), max_cost=2 * A_CALL), "paused")
    path = f"/runs/{run['id']}"
    again = site.http.post(f"{path}/repeat", data={}).headers["location"]
    assert site.get(again)["max_cost"] == site.post(f"{path}/repeat")["max_cost"] == 2 * A_CALL
    assert site.post(f"{path}/repeat", {"max_cost": None})["max_cost"] is None
    for typed, status in (("", 409), ("0.000001", 409), ("lots", 422), ("2000000000", 422)):
        refused = site.http.post(f"{path}/resume", data={"max_cost": typed})
        assert (refused.status_code, f'value="{typed}"' in refused.text) == (status, True)
    assert site.get(path) == run
    site.http.post(f"{path}/resume", data={"max_cost": "5", "no_cap": "true"})
    assert (site.get(path)["status"], site.get(path)["max_cost"]) == ("queued", None)


def test_the_estimate_warns_of_a_cap_that_will_not_last(site):
    body = {"dataset_id": site.dataset(tickets(40)), "question_set_id": site.questions()}
    cost = site.post("/projects/desk/runs/estimate", body, 200)["cost"]
    short, enough = (site.post("/projects/desk/runs/estimate", body | {"max_cost": cost * x}, 200) for x in (0.26, 1))
    assert ("about 10 of its 40 calls" in short["warnings"][0], enough["warnings"]) == (True, [])


def test_a_small_run_is_not_stuck_behind_a_big_one(site, monkeypatch):
    monkeypatch.setattr(tasks, "SHARED_TURN_SECONDS", 0.5)
    site.set(rate_limit=100)
    big, small = site.start(tickets(1000)), site.start(tickets(3, 5000))
    while site.get(f"/runs/{small}")["status"] != "done":
        tasks.work(big)
        tasks.work(small)
    assert site.get(f"/runs/{big}")["rows_done"] < 1000


def test_a_run_that_keeps_breaking_the_worker_is_failed_with_its_answers_kept(site, monkeypatch):
    run_id = site.start(tickets(5))
    with monkeypatch.context() as broken:
        broken.setattr(columns, "summarize", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            tasks.work(run_id)
        tasks.give_up(run_id)
        assert "again and again" in site.finish(run_id, "failed")["error"]
    site.post(f"/runs/{run_id}/resume", expect=200)
    assert site.finish(run_id)["calls"] == len(site.jev.calls) == 5


def test_a_worker_that_was_taken_for_dead_stores_no_row_twice(site, monkeypatch):
    run_id = site.start(tickets(30), model="jev-1.14.0")
    keep, overtaken = RunStore.keep, []

    def overtake_once(self, *stored):
        if len(site.jev.calls) > 5 and not overtaken:
            overtaken.append(True)
            tasks.work(run_id)
        keep(self, *stored)

    monkeypatch.setattr(RunStore, "keep", overtake_once)
    run = site.finish(run_id)
    assert (run["rows_done"], run["calls"]) == (30, len(site.jev.calls))
    assert site.get(f"/runs/{run_id}/report")["questions"]["team"]["n"] == 30


@pytest.mark.slow
def test_a_turn_that_was_taken_away_sends_and_stores_no_more_but_keeps_what_it_paid_for(site, monkeypatch):
    site.set(concurrency=1)
    site.jev.latency = 0.15
    run_id = site.start(tickets(6), model="jev-1.14.0")
    with monkeypatch.context() as replaced:
        for module in ("tasks", "store"):
            replaced.setattr(f"app.runs.asking.{module}.still_ours", lambda session: len(site.jev.calls) < 3)
        for _ in range(2):
            tasks.work(run_id)
    run = site.get(f"/runs/{run_id}")
    assert (len(site.jev.calls), run["calls"], run["rows_done"], run["status"]) == (3, 3, 2, "running")
    assert site.finish(run_id)["calls"] == len(site.jev.calls) == 6


def test_the_pages_say_when_no_worker_is_alive(site):
    run_id = site.start(tickets(2))
    for path in (f"/runs/{run_id}/progress", "/projects/desk/runs", "/projects/desk/runs/new"):
        assert "No worker is alive" in site.page(path)


@one_database
@pytest.mark.parametrize("stage", ["queued", "all rejected", "no probabilities"])
@pytest.mark.slow
def test_every_page_of_a_run_opens_with_nothing_to_chart(site, stage):
    if stage == "all rejected":
        site.jev.fault = lambda call: Response(400, {"detail": "Too long"})
    run_id = site.start(tickets(5))
    if stage != "queued":
        site.finish(run_id, "failed" if stage == "all rejected" else "done")
    paths = [path for method, path, _ in routes_of(site.app) if method == "GET" and "/runs/{run_id}" in path]
    assert len(paths) > 20
    for path in paths:
        for query in ({}, {"basis": "probability"}, {"question": "_row"}, {"question": "urgent"}):
            response = site.http.get(address(path, {"run_id": run_id, "position": 0}), params=query)
            assert response.status_code < 500, (path, query)
    assert ("The report is on its way" in site.page(f"/runs/{run_id}")) == (stage == "queued")


def test_runs_that_no_worker_has_been_at_lately_are_said_to_be_stalled(site, monkeypatch):
    monkeypatch.setattr(tasks, "TURN_SECONDS", 0)
    run_id = site.start(tickets(2))
    tasks.work(run_id)
    assert site.http.get("/readyz").json()["runs_stalled"] is False
    monkeypatch.setattr("app.runs.asking.waits.STALLED_AFTER", timedelta(0))
    monkeypatch.setattr("app.runs.asking.pages.worker_alive", lambda session: True)
    assert site.http.get("/readyz").json()["runs_stalled"] is True
    assert "gone silent" in site.page(f"/runs/{run_id}/progress")
