"""Which rows get labels, and how far they certify."""

import pytest

from tests.monitoring.candidates.rivals import (
    REWORDED,
    answer,
    answering,
    audit,
    finish,
    label,
    log,
    outcomes,
    publish,
    ready,
    start,
    threshold_of,
)
from tests.monitoring.production.traffic import P


def test_a_gate_is_loosened_with_no_call_and_only_the_labels_that_audits_lack(desk):
    audit(desk)
    estimate = desk.post(P + "/candidates/estimate", None, 200)
    assert (estimate["calls"], estimate["labels_needed"], estimate["room_to_spare"]) == (0, 10, True)
    assert "up to 60% instead of 55%" in desk.page(P + "/candidates/overview", holds=True)

    candidate = desk.post(P + "/candidates")
    assert (candidate["status"], candidate["labels_needed"], candidate["run_id"]) == ("needs labels", 10, None)
    assert desk.post(P + "/candidates")["id"] == candidate["id"]
    assert "room to spare" not in desk.page(P + "/candidates/overview", holds=True)
    item = desk.post(f"/queues/{candidate['queue_id']}/next", expect=200)
    assert not {"answers", "suggestions"} & item.keys()
    desk.post(f"/queues/{candidate['queue_id']}/release", expect=204)
    assert sorted(label(candidate)) == list(range(11, 200, 20))

    compared = (candidate := finish(desk, candidate))["comparison"]
    assert (compared["verdict"], compared["monthly"]["handled"]) == ("handles more", 300)  # 5% of 30 days of 200
    assert [compared[side]["gate"]["acted"] for side in ("live", "candidate")] == [110, 120]
    [gate] = publish(desk, candidate["run_id"])["gates"]
    assert (gate["threshold"], gate["handled"], gate["certified"], desk.jev.calls) == (0.78, 0.6, 0.95, [])


@pytest.mark.slow
def test_a_candidate_that_is_sure_and_wrong_where_the_live_gate_escalates_is_not_certified(desk):
    audit(desk)
    desk.jev.answer = answering(lambda n: answer(n, 1.0, wrong=True) if n % 20 > 17 else answer(n))
    candidate = start(desk, REWORDED)
    assert {n % 20 for n in label(candidate)} == {18, 19}

    candidate = finish(desk, candidate)
    assert (candidate["comparison"]["verdict"], candidate["comparison"]["broken"]) == ("not certified", 20)
    assert "Do not switch" in desk.page(f"/candidates/{candidate['id']}")
    publish(desk, candidate["run_id"], 409, force=True)


@pytest.mark.slow
def test_no_route_goes_beyond_the_fixed_gate_although_every_row_has_a_label(desk):
    audit(desk, of="all")
    candidate = start(desk, REWORDED, coverage=0.7)
    run_id = candidate["run_id"]
    assert (candidate["status"], candidate["queue_id"], threshold_of(desk, run_id)) == ("ready", None, 0.74)
    publish(desk, run_id, 409, thresholds={"team": 0.7}, force=True)
    assert threshold_of(desk, run_id, guard="holdout", certify=None) == 0.74

    row = desk.get(f"/runs/{run_id}/rows")["items"][0]
    other = {"tech": "billing", "billing": "tech"}[row["questions"]["team"]["gold"]]
    rescored = desk.post(
        f"/runs/{run_id}/rows/{row['position']}/label", {"question": "team", "label": other, "reason": "Reread."}
    )
    repeated = desk.finish(desk.post(f"/runs/{run_id}/repeat", {})["id"])
    assert [threshold_of(desk, each["id"]) for each in (rescored, repeated)] == [0.74, 0.74]
    assert desk.get(f"/candidates/{candidate['id']}")["run_id"] == rescored["id"]
    for raw in (candidate["asking"]["id"], candidate["comparison"]["live"]["run_id"]):
        assert threshold_of(desk, raw) is None
        publish(desk, raw, 409, certify=None, force=True)


@pytest.mark.slow
def test_each_further_candidate_passes_a_stricter_test_and_leaves_the_earlier_ones_alone(desk):
    # With no error, 90% takes 46 rows at a chance of 5% / 2 / 3, and 56 at 5% / 6 / 3.
    audit(desk, range(100))
    first = ready(desk, coverage=0.5)
    second = ready(desk, REWORDED, coverage=0.5)
    assert [threshold_of(desk, each["run_id"]) for each in (first, second)] == [0.82, None]
    assert (second["number"], desk.get(f"/candidates/{first['id']}")["candidates_tried"]) == (2, 2)

    for run_id in (second["run_id"], second["asking"]["id"]):
        desk.call("DELETE", f"/runs/{run_id}", 204)
    assert desk.get(f"/candidates/{second['id']}")["status"] == "failed"
    assert ready(desk, coverage=0.6)["number"] >= 3
    assert ready(desk, model="jev-latest", coverage=0.6)["labels_asked"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labeling", "threshold", "rows"),
    [({"skipping": 2}, 0.76, 198), ({"skipping": 3}, None, 197), ({"only": slice(2)}, 0.8, 200)],
)
def test_few_skipped_rows_are_dropped_and_the_gate_stops_above_those_that_nobody_reached(
    desk, labeling, threshold, rows
):
    audit(desk)
    candidate = start(desk, coverage=0.65)
    label(candidate, **labeling)
    run_id = finish(desk, candidate, force=True)["run_id"]
    assert (threshold_of(desk, run_id), desk.get(f"/runs/{run_id}")["rows"]) == (threshold, rows)


@pytest.mark.slow
def test_the_rows_that_certified_a_candidate_are_no_evidence_for_its_revision(desk):
    audit(desk)
    publish(desk, ready(desk, REWORDED)["run_id"])
    assert desk.get(P + "/health")["channels"][0]["evidence"] is None
    log(desk, range(200), prefix="again ")
    desk.post(P + "/outcomes", {"outcomes": outcomes(range(200), "again ")}, 200)
    audit(desk, range(200, 300))
    assert desk.get(P + "/health")["channels"][0]["evidence"]["n"] == 60

    # The audits of both wordings serve the next candidate, and the new revision's own run stands in for its answers.
    estimate = desk.post(P + "/candidates/estimate", None, 200)
    assert (estimate["rows"], estimate["labeled"], estimate["labels_needed"]) == (500, 300, 25)


def test_with_no_audit_a_candidate_draws_a_sample_that_the_next_one_shares(desk):
    assert "No decision was logged" in desk.post(P + "/candidates", {"model": "jev-1.16.0"}, 409)["detail"]
    log(desk, range(100))
    assert desk.post(P + "/candidates/estimate", {"model": "jev-latest"}, 200)["own_sample"]
    candidate = ready(desk, REWORDED)
    assert (candidate["labels_asked"], candidate["comparison"]["verdict"]) == (60, "handles more")
    assert candidate["comparison"]["live"]["gate"]["labeled"] == 55
    assert desk.post(P + "/candidates", {"coverage": 0.7})["labels_needed"] == 10
    assert desk.get(P + "/audits")["total"] == 0


@pytest.mark.slow
def test_after_a_fall_the_good_rows_from_before_it_certify_nothing(desk):
    audit(desk, range(400))
    audit(desk, range(400, 600), lambda n: answer(n, wrong=n % 3 == 0))
    assert desk.get(P + "/health")["status"] == "failing"
    estimate = desk.post(P + "/candidates/estimate", None, 200)
    assert (estimate["rows"], estimate["room_to_spare"]) == (200, False)
