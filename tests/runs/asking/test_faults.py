"""Every kind of error that Jev sends, over real HTTP, counting the calls that the server saw."""

import time
from collections import Counter
from datetime import datetime
from email.utils import formatdate
from itertools import pairwise
from threading import Timer

import pytest

from app.core.db.tables.base import now
from app.runs.asking import tasks, waits
from app.server.operations.service import try_connection
from jevboard.jev.caller import TEST_CALL
from tests.databases import one_database
from tests.jev_server import Response
from tests.live import free_port
from tests.team import tickets

ROWS = tickets(40)


def typed(kind, **more):
    return {"detail": {"error_type": kind, **more}}


def schema(*place):
    return {"detail": [{"loc": ["body", *place], "msg": "Input is wrong", "type": "value_error", "input": "PRIVATE"}]}


def calls_by_state(site):
    return Counter(call.state for call in site.jev.calls)


PASSING = {
    "408": Response(408),
    "429": Response(429, typed("rate_limit_error")),
    "500": Response(500, b"Internal Server Error"),
    "502": Response(502, b"<html>Bad gateway</html>"),
    "503": Response(503),
    "529": Response(529, typed("overloaded_error")),
    "402 with a time to wait": Response(402, {"error": {"code": 402, "message": "In flight"}}, {"Retry-After": 0}),
    "timeout": Response(200, {}, delay=3),
    "reset": Response(reset=True),
    "cut off": Response(200, b'{"answers": {', cut=True),
    "not JSON": Response(200, b"<html>Welcome to the proxy</html>"),
}
ONE_ROW = {
    "over the budget": (Response(400, typed("max_tokens_exceeded")), "token budget"),
    "bad encoding": (Response(400, {"detail": "The body is not valid UTF-8"}), "UTF-8"),
    "too deep": (Response(400, typed("api_usage_error", message="JSON nesting is too deep")), "too deep"),
    "not finite": (Response(400, {"detail": "Numbers must be finite"}), "finite"),
    "firewall": (Response(403, b"<!DOCTYPE html><title>Attention Required</title>"), "firewall"),
    "moderation": (Response(403, {"error": {"message": "Refused", "metadata": {"reasons": ["abuse"]}}}), "Refused"),
    "too large": (Response(413), "413"),
    "schema, in the state": (Response(422, schema("state")), "state: Input is wrong"),
    "no answers": (Response(200, {"model": "jev-1.14.0", "answers": None}), "no answer"),
}
EVERY_ROW = {
    "unknown model": (Response(400, typed("api_usage_error", message="Unknown model")), "start a new one"),
    "a gateway's unknown model": (
        Response(400, {"error": {"message": "jev-latest is not a valid model ID"}}),
        "start a new one",
    ),
    "model not found": (Response(404, {"error": {"message": "Model not found"}}), "start a new one"),
    "too many options": (Response(400, {"detail": "A choice takes at most 255 options"}), "the questions"),
    "bad key": (Response(401, typed("authentication_error")), "JEV_API_KEY to a valid key. Restart the server"),
    "no credit": (Response(402, typed("billing_error")), "Add credit"),
    "no key": (Response(403, {"detail": "Not authenticated"}), "JEV_API_KEY"),
    "unsupported encoding": (Response(415), "TYPESAFE_AI_BASE_URL"),
    "schema, in a question": (Response(422, schema("questions", "team")), "the questions"),
    "wrong address": (Response(404), "TYPESAFE_AI_BASE_URL"),
}


@one_database
@pytest.mark.parametrize("kind", PASSING)
@pytest.mark.slow
def test_a_passing_fault_is_retried_until_the_row_is_answered(site, kind):
    site.set(timeout=2 if kind == "timeout" else 30)
    unlucky = ROWS[9]["state"]
    site.jev.fault = lambda call: call.state == unlucky and calls_by_state(site)[unlucky] <= 2 and PASSING[kind]
    run = site.run(ROWS)
    assert (run["calls"], run["rows_unanswered"]) == (40, 0)
    assert calls_by_state(site) == Counter(row["state"] for row in ROWS) + Counter([unlucky] * 2)


@one_database
@pytest.mark.parametrize("kind", ONE_ROW)
def test_one_rows_fault_costs_that_row_alone(site, kind):
    response, reason = ONE_ROW[kind]
    site.jev.fault = lambda call: call.state in (ROWS[0]["state"], ROWS[9]["state"]) and response
    run = site.run(ROWS)
    assert (run["rows_done"], run["rows_unanswered"], len(site.jev.calls)) == (40, 2, 40)
    unanswered = site.get(f"/runs/{run['id']}/rows", outcome="unanswered")["items"]
    assert [row["position"] for row in unanswered] == [0, 9]
    assert reason in unanswered[0]["questions"]["team"]["error"]
    assert "PRIVATE" not in str(unanswered)


@one_database
@pytest.mark.parametrize("kind", EVERY_ROW)
def test_a_fault_that_hits_every_row_stops_the_run_at_once_and_it_can_be_resumed(site, kind):
    response, advice = EVERY_ROW[kind]
    site.jev.fault = lambda call: response
    run = site.finish(site.start(ROWS), "failed")
    assert (len(site.jev.calls), run["rows_done"]) == (1, 0)
    assert advice in run["error"]
    assert ("resume the run" in run["error"]) != ("Start a new run" in site.page(f"/runs/{run['id']}"))
    assert [event["type"] for event in site.get("/projects/desk/events")["items"]] == ["run.failed"]
    site.jev.fault = lambda call: None
    site.post(f"/runs/{run['id']}/resume", expect=200)
    resumed = site.finish(run["id"])
    assert (resumed["calls"], resumed["error"], len(site.jev.calls)) == (40, None, 41)


@one_database
def test_credit_that_runs_out_in_mid_run_loses_no_paid_answer(site):
    site.set(concurrency=4)
    site.jev.fault = lambda call: len(site.jev.paid) >= 15 and EVERY_ROW["no credit"][0]
    run = site.finish(site.start(ROWS), "failed")
    assert run["rows_done"] == run["calls"] == len(site.jev.paid) >= 15
    assert len(site.jev.calls) <= run["calls"] + 4
    assert site.get(f"/runs/{run['id']}/report")["partial"]
    site.jev.fault = lambda call: None
    site.post(f"/runs/{run['id']}/resume", expect=200)
    assert site.finish(run["id"])["calls"] == len(site.jev.paid) == 40


@one_database
@pytest.mark.parametrize("kind", ["firewall", "moderation", "no answers"])
def test_a_refusal_of_everything_is_no_row_s_fault(site, kind):
    site.jev.fault = lambda call: ONE_ROW[kind][0]
    run = site.finish(site.start(tickets(500)), "failed")
    assert len(site.jev.calls) == 25
    assert "all refused" in run["error"]


@one_database
@pytest.mark.parametrize("down_after", [0, 10])
@pytest.mark.slow
def test_a_long_outage_fails_the_run_after_a_few_calls_and_blames_no_row(site, down_after):
    site.set(outage_seconds=1, concurrency=4)
    site.jev.fault = lambda call: len(site.jev.paid) >= down_after and Response(503)
    run = site.finish(site.start(tickets(2000)), "failed")
    assert "Check that it is up" in run["error"]
    assert run["rows_unanswered"] == 0
    assert len(site.jev.calls) < down_after + 30


@one_database
def test_a_server_that_is_not_there_is_an_outage(site):
    site.set(outage_seconds=0.5, jev_url=f"http://127.0.0.1:{free_port()}")
    assert "connection failed" in site.finish(site.start(ROWS), "failed")["error"]


def test_a_row_that_always_fails_is_given_up_on_while_the_others_go_through(site, monkeypatch):
    monkeypatch.setattr("jevboard.jev.caller.backoff", lambda failures: 0.01)
    site.jev.fault = lambda call: call.state == ROWS[-1]["state"] and Response(500)
    run = site.run(ROWS)
    assert (run["rows_rejected"], run["calls"], calls_by_state(site)[TEST_CALL.state]) == (1, len(site.jev.paid), 1)
    assert calls_by_state(site)[ROWS[-1]["state"]] == 9
    assert site.finish(site.post(f"/runs/{run['id']}/retry")["id"])["rows_rejected"] == 1


@pytest.mark.slow
def test_an_outage_in_the_last_rows_blames_none_of_them(site, monkeypatch):
    monkeypatch.setattr("jevboard.jev.caller.backoff", lambda failures: 0.01)
    site.set(outage_seconds=1, concurrency=1)
    site.jev.fault = lambda call: len(site.jev.paid) >= 35 and Response(503)
    run = site.finish(site.start(ROWS), "failed")
    assert (run["rows_done"], run["rows_unanswered"]) == (35, 0)
    site.jev.fault = lambda call: None
    site.post(f"/runs/{run['id']}/resume", expect=200)
    assert site.finish(run["id"])["calls"] == 40


@pytest.mark.parametrize("ended_by", ["try now", "try now in mid-turn", "a restart"])
@pytest.mark.slow
def test_a_long_hold_is_shown_on_every_run_until_it_is_ended(site, monkeypatch, ended_by):
    site.jev.fault = lambda call: len(site.jev.calls) == 1 and Response(503, headers={"Retry-After": 1800})
    first, second = site.start(ROWS[:3]), site.start(ROWS[3:6])
    with monkeypatch.context() as brief:
        brief.setattr(tasks, "TURN_SECONDS", 0.5)
        while not site.jev.calls:
            tasks.work(first)
        tasks.work(second)
    hold = site.get(f"/runs/{second}")["hold"]
    assert (hold["reason"], len(site.jev.calls)) == ("HTTP 503", 1)
    assert datetime.fromisoformat(hold["until"]).timestamp() - time.time() == pytest.approx(1800, abs=120)
    for path in (f"/runs/{second}", "/projects/desk", "/projects/desk/runs", "/projects/desk/runs/new"):
        assert "asked every call to wait" in site.page(path), path
    lift = Timer(0.5 * (ended_by != "try now"), site.post, [f"/runs/{second}/try-now", None, 200])
    if ended_by == "a restart":
        monkeypatch.setattr(waits, "PROCESS_BEGAN", now())
        monkeypatch.setattr(waits, "NOTICEABLE_HOLD", 0.1)
    else:
        lift.start()
    if ended_by == "try now":
        lift.join()
    monkeypatch.setattr(tasks, "SHARED_TURN_SECONDS", 15)
    tasks.work(first)
    assert (site.get(f"/runs/{first}")["status"], site.get(f"/runs/{second}")["hold"]) == ("done", None)


@one_database
def test_the_connection_test_tells_a_limit_from_a_server_that_is_not_there(site):
    site.jev.fault = lambda call: Response(429, headers={"Retry-After": 20})
    limited = try_connection("default").detail
    assert ("was reached" in limited, "20" in limited, "TYPESAFE_AI_BASE_URL" in limited) == (True, True, False)
    site.set(jev_url=f"http://127.0.0.1:{free_port()}")
    assert "TYPESAFE_AI_BASE_URL" in try_connection("default").detail


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Retry-After", lambda: 1),
        ("retry-after-ms", lambda: 1000),
        ("Retry-After", lambda: formatdate(time.time() + 2)),
    ],
)
@pytest.mark.slow
def test_a_request_to_wait_holds_back_every_call_even_across_turns(site, header, value, monkeypatch):
    monkeypatch.setattr(tasks, "TURN_SECONDS", 0.3)
    site.set(concurrency=1)
    site.jev.fault = lambda call: len(site.jev.calls) == 5 and Response(429, headers={header: value()})
    assert site.run(ROWS[:10])["calls"] == 10
    assert [b.at - a.at for a, b in pairwise(site.jev.calls)][4] >= 0.99


@one_database
def test_without_a_key_a_run_fails_with_advice_and_calls_nobody(site, monkeypatch):
    monkeypatch.setattr("jevboard.jev.client.DEFAULT_BASE_URL", f"{site.jev.url}/v1")
    site.run(ROWS, model="jev-1.14.0")
    site.set(api_key=None)
    assert site.run(ROWS, model="jev-1.14.0")["calls"] == 0
    assert "Set JEV_API_KEY" in site.finish(site.start(ROWS, fresh=True), "failed")["error"]
    assert len(site.jev.calls) == 40
