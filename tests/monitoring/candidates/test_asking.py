"""Starting a candidate, what it costs, and how it stops."""

import pytest

from tests.jev_server import Response
from tests.monitoring.candidates.rivals import REWORDED, answer, answering, audit, publish, ready, start
from tests.monitoring.production.traffic import TEAM, P


def test_a_candidate_obeys_its_cap_and_resumes_without_paying_twice(desk):
    audit(desk, range(60))
    desk.set(price_per_million=100.0)
    new = {"question_set_id": desk.questions(REWORDED), "max_cost": 0.2}
    estimate = desk.post(P + "/candidates/estimate", new, 200)
    assert (estimate["calls"], "expect it to pause" in estimate["warnings"][0], desk.jev.calls) == (60, True, [])

    candidate = start(desk, **new)
    assert (candidate["status"], "spending cap" in candidate["error"]) == ("running", True)
    assert 0 < candidate["asking"]["cost"] <= 0.2
    path = f"/candidates/{candidate['id']}"
    assert "Resume with no cap" in desk.page(path)
    desk.post(path + "/resume", {"max_cost": 0.1}, 409)
    desk.post(path + "/resume", {"max_cost": None}, 200)
    desk.work()
    assert (desk.get(path)["status"], len(desk.jev.calls)) == ("needs labels", 60)

    desk.call("DELETE", f"/queues/{desk.get(path)['queue_id']}", 204)
    assert (desk.get(path)["status"], desk.get(path)["error"]) == ("failed", "Its queue has been deleted.")


@pytest.mark.slow
def test_another_connection_is_asked_and_compared_at_its_own_price(desk, gateway):
    audit(desk, how=lambda n: answer(n, wrong=n == 0))
    desk.call("PATCH", P + "/production/settings", 200, json={"escalation_cost": 1, "wrong_cost": 10})
    gateway.answer = answering()
    candidate = ready(desk, connection="gateway")
    compared = candidate["comparison"]
    assert (len(gateway.calls), desk.jev.calls, compared["fixed"], compared["broken"]) == (200, [], 1, 0)
    assert [compared[side]["cost_per_1000"] for side in ("live", "candidate")] == pytest.approx([0.0042, 0.2])
    # 6,000 decisions a month: 5 points more are handled, and the live gate's one error in 200 is gone.
    cost = 6 * (0.2 - 0.0042)
    expected = {"decisions": 6000, "handled": 300, "wrong": -30, "model_cost": cost, "saved": 300 + 300 - cost}
    assert compared["monthly"] == pytest.approx(expected)
    publish(desk, candidate["run_id"], force=True)
    assert "It is live, as revision 2." in desk.page(f"/candidates/{candidate['id']}")


@pytest.mark.slow
def test_a_certified_candidate_that_breaks_more_than_it_fixes_is_not_recommended(desk):
    audit(desk, range(400))
    desk.jev.answer = answering(lambda n: answer(n, wrong=n % 20 == 11 and n < 160))
    compared = ready(desk, REWORDED)["comparison"]
    assert (compared["verdict"], compared["broken"], compared["switch"]) == ("handles more", 8, False)
    assert compared["reasons"] == ["It breaks more answers to team than it fixes, beyond chance."]


def test_a_model_that_changes_or_is_refused_fails_the_candidate_before_anyone_labels(desk):
    audit(desk, range(20))
    answers = answering()
    desk.jev.answer = lambda state, asked: answers(state, asked) | ({"model": "jev-2.0"} if "7" in state else {})
    mixed = start(desk, REWORDED)
    assert (mixed["status"], mixed["queue_id"], "both answered" in mixed["error"]) == ("failed", None, True)
    desk.jev.fault = lambda call: Response(401, {"detail": "No."})
    assert start(desk, model="jev-3.0")["status"] == "failed"


def test_what_cannot_be_compared_is_refused_with_the_cause(desk):
    audit(desk, range(20))
    for new, status, said in [
        ({"channel": "staging"}, 409, "Nothing is live on staging"),
        ({"connection": "nowhere"}, 422, 'no connection "nowhere"'),
        ({"coverage": 60}, 422, "coverage"),
        ({"question_set_id": desk.questions({"desk": TEAM["team"]})}, 422, "decides by"),
        ({"question_set_id": desk.questions(TEAM, "other")}, 404, "no question set"),
    ]:
        assert said in desk.post(P + "/candidates", new, status)["detail"]
    assert desk.get(P + "/candidates")["total"] == 0
