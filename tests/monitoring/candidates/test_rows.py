"""Which rows a candidate may use, and which of their labels."""

import pytest

from tests.monitoring.candidates.rivals import (
    REWORDED,
    answer,
    answering,
    audit,
    finish,
    gold,
    label,
    log,
    publish,
    ready,
    start,
    threshold_of,
)
from tests.monitoring.production.traffic import TEAM, P, days_ago

pytestmark = pytest.mark.slow


def with_options(**options):
    return {"team": TEAM["team"] | {"options": options}}


@pytest.mark.parametrize(("erased", "threshold"), [(range(20), 0.78), (range(40), None)])
def test_erased_rows_are_not_asked_and_over_a_tenth_of_them_certify_nothing(desk, erased, threshold):
    audit(desk, erased, meta={"who": "someone"})
    audit(desk, range(len(erased), 200))
    desk.post(P + "/erasures", {"text": "someone"})
    desk.work()
    candidate = ready(desk, REWORDED)
    assert (candidate["missing"], len(desk.jev.calls)) == (len(erased), 200 - len(erased))
    assert str(len(erased)) in candidate["warnings"][0]
    assert threshold_of(desk, candidate["run_id"]) == threshold


def test_without_text_nothing_can_be_asked_but_a_gate_can_be_loosened(desk):
    audit(desk, state=None, meta=None)
    assert "no text" in desk.post(P + "/candidates", {"model": "jev-latest"}, 409)["detail"]
    desk.call("PUT", P + "/text-retention", 200, json={"text_days": 0})
    assert "stores no text" in desk.post(P + "/candidates", {"model": "jev-latest"}, 409)["detail"]
    assert ready(desk)["comparison"]["verdict"] == "handles more"
    assert desk.get(P + "/candidates")["total"] == 1


def test_old_audits_and_other_channels_are_left_out(desk):
    desk.call("PUT", P + "/channels/staging", 200, json={"revision": 1})
    desk.call("PATCH", P + "/production/settings", 200, json={"retention_days": 365})
    audit(desk, range(100), at=days_ago(100))
    audit(desk, range(100, 160))
    assert desk.post(P + "/candidates/estimate", None, 200)["rows"] == 60
    assert "logged on staging" in desk.post(P + "/candidates", {"channel": "staging"}, 409)["detail"]


@pytest.mark.parametrize("size", [None, 1000])
def test_sealed_rows_are_neither_asked_nor_labeled(desk, size):
    dataset_id = audit(desk, range(240))["dataset_id"]
    desk.post(f"/datasets/{dataset_id}/seal", {"share": 0.5})
    shown = {row["state"] for row in desk.get(f"/datasets/{dataset_id}/rows", limit=1000)["items"]}
    candidate = start(desk, REWORDED, size=size)
    assert {call.state for call in desk.jev.calls} == shown
    assert {f"ticket {n} " for n in label(candidate)} < shown
    assert candidate["left_out"] == 240 - len(shown) > 0


@pytest.mark.parametrize("deleting", [False, True])
def test_every_row_of_the_run_that_was_reworded_is_left_out(desk, deleting):
    read = audit(desk, range(100), lambda n: answer(n, wrong=n < 3))
    earlier = desk.questions(REWORDED)
    mix_up = {"question": "team", "gold": "billing", "predicted": "tech", "others": 2}
    trial = desk.post(f"/runs/{read['run_id']}/trials", mix_up | {"descriptions": {"tech": "bugs"}})
    desk.finish(trial["run_id"])
    audit(desk, range(100, 300))
    assert desk.post(P + "/candidates/estimate", {"question_set_id": earlier}, 200)["rows"] == 300

    new = {"trial_id": trial["id"]}
    assert f"/candidates/new?trial_id={trial['id']}" in desk.page(f"/trials/{trial['id']}")
    assert "Up to 200 calls" in desk.page(P + "/candidates/new", **new)
    if deleting:
        desk.call("DELETE", f"/runs/{trial['run_id']}", 204)
        new = {"questions": with_options(billing="money", tech="bugs, and outages")}
    desk.jev.calls.clear()
    candidate = ready(desk, **new)
    assert {call.state for call in desk.jev.calls} == {f"ticket {n} " for n in range(100, 300)}
    assert (candidate["left_out"], threshold_of(desk, candidate["run_id"])) == (100, 0.78)


def test_changed_options_are_labeled_anew_and_never_count_against_the_live_gate(desk):
    def renamed(number):
        return gold(number).replace("tech", "faults")

    audited = audit(desk)
    desk.jev.answer = answering(lambda n: answer(n) | {"choice": renamed(n)})
    candidate = start(desk, with_options(billing="money", faults="faults"))
    assert sorted(label(candidate, renamed)) == [n for n in range(200) if n % 20 == 11 or (n % 20 < 11 and n // 20 % 2)]
    assert finish(desk, candidate)["comparison"]["verdict"] == "handles more"
    desk.work()
    assert desk.get(f"/datasets/{audited['dataset_id']}")["version"] == 1
    assert desk.get(P + "/health")["status"] == "holds"


def test_a_new_option_outdates_the_labels_that_it_takes_rows_from(desk):
    audit(desk)
    desk.jev.answer = answering(lambda n: answer(n) | ({"choice": "refunds"} if n < 2 else {}))
    candidate = start(desk, with_options(billing="money", tech="faults", refunds="money back"))
    assert sorted(label(candidate)) == [n for n in range(200) if n % 20 == 11 or (n % 20 < 11 and gold(n) == "billing")]


@pytest.mark.parametrize("audited", [False, True])
def test_a_candidates_copies_keep_text_no_longer_than_decisions_do(desk, audited):
    (audit if audited else log)(desk, range(40), at=days_ago(20))
    candidate = start(desk, with_options(billing="money", faults="faults"))
    desk.call("PUT", P + "/text-retention", 200, json={"text_days": 10})
    desk.work()
    for dataset in (datasets := desk.get(P + "/datasets")["items"]):
        assert "ticket" not in str(desk.get(f"/datasets/{dataset['id']}/rows")["items"])
    assert (len(datasets), candidate["status"]) == (2, "needs labels")


def test_a_looser_gate_is_tried_only_on_the_measured_versions_answers(desk):
    log(desk, range(200, 240), model="jev-1.16.0")
    audit(desk, labeled=range(240))
    candidate = ready(desk)
    assert publish(desk, candidate["run_id"])["gates"][0]["total"] == 200
