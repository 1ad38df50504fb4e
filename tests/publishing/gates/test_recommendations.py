import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evals.runs import generated, team_records, urgent_records
from tests.publishing.revisions.files import P, import_file, imported, ladder, served, three_questions
from tests.shared import shared
from tests.team import plausible, tickets


def recommend(site, run, **goal):
    return site.post(f"/runs/{run['id']}/recommendations", goal, 200)


def explore(site, run, expect=200, **asked):
    return site.post(f"/runs/{run['id']}/explorer", {"guard": "none"} | asked, expect)


@pytest.mark.parametrize(
    ("flags", "guard"), [(["--no-guard"], {"guard": "none"}), (["--holdout", "0.3"], {"holdout": 0.3})]
)
def test_the_published_gates_are_jev_evals_on_a_recorded_cache(site, tmp_path, flags, guard):
    cache, out = tmp_path / "run.jsonl", tmp_path / "thresholds.json"
    cache.write_bytes(gzip.decompress(shared("data", "support-tickets", "run.jsonl.gz").read_bytes()))
    command = [Path(sys.executable).with_name("jev-eval"), "thresholds", "--cache", cache, "--out", out, *flags]
    subprocess.run([*command, "--max-escalation", "0.3", "--yes-precision", "0.9,0.7"], check=True)
    run = site.upload(site.project() + "/runs/import", cache.read_bytes(), "run.jsonl")

    site.publish(run, target_accuracy=None, max_escalation=0.3, yes_precision=[0.9, 0.7], **guard)

    ours, theirs = json.loads(served(site)), json.loads(out.read_bytes())
    for part in ("version", "model", "guard", "tolerance", "composite", "yesAt", "definitions"):
        assert ours[part] == theirs[part], part
    for qid in ("queue", "priority"):
        assert ours["questions"][qid] == theirs["questions"][qid]
    # A Noul's gate keeps both sides of its tie, which jev-eval can split.
    assert ours["questions"]["angry"] == pytest.approx(theirs["questions"]["angry"], abs=0.021)
    import_file(site, out.read_bytes())
    assert served(site) == out.read_bytes()


def test_a_viewer_gets_the_gate_that_can_be_worked_out_by_hand(site):
    path = f"/api/v1/runs/{ladder(site)['id']}/recommendations"

    body = site.client("viewer").post(path, json={"target_accuracy": 0.9, "guard": "none"}).json()

    [gate] = body["gates"]
    expected = {"name": "team", "status": "ok", "reason": None, "threshold": 0.7, "accuracy": 0.92, "coverage": 0.75}
    assert {name: gate[name] for name in expected} == expected
    assert site.get(f"{P}/thresholds")["total"] == 0


def test_a_certified_gate_is_stricter_and_one_out_of_reach_says_what_would_do(site):
    run = ladder(site)

    [certified] = recommend(site, run, target_accuracy=0.9, certify=0.95)["gates"]
    [missed] = recommend(site, run, target_accuracy=0.99, certify=0.95)["gates"]

    assert (certified["threshold"], certified["certified"]) == (0.9, 0.95)
    assert (missed["status"], missed["threshold"]) == ("unreachable", None)
    assert missed["shortfall"]["more_labels"] > 0
    lower = recommend(site, run, target_accuracy=missed["shortfall"]["best_target"], certify=0.95)
    assert lower["gates"][0]["status"] == "ok"


def test_the_question_that_limits_the_composite_is_named(site):
    worse = [record for record in generated(1, worse=0.2) if record["id"] == "team"]
    run = imported(site, [record for record in generated(0) if record["id"] != "team"] + worse)

    assert recommend(site, run, target_accuracy=0.85, guard="none")["limiting_question"] == "team"


def test_the_explorer_prices_each_gate_and_finds_the_cheapest(site):
    prices = {"volume": 4000, "wrong_cost": 10, "escalation_cost": 1}

    found = explore(site, ladder(site), target_accuracy=0.9, threshold=0.45, **prices)

    assert [(point["covered"], point["wrong"]) for point in found["points"]] == [
        (100, 0),
        (200, 4),
        (300, 24),
        (400, 74),
    ]
    assert [cost["total"] for cost in found["costs"]["points"]] == [3000, 2400, 3400, 7400]
    assert (found["costs"]["cheapest"]["threshold"], found["costs"]["chosen"]["total"]) == (0.9, 7400)
    assert (found["gate"]["threshold"], found["chosen"]["cut"]) == (0.7, 0.5)


def test_an_option_or_slice_that_the_average_hides_is_flagged(site):
    records = team_records((0.9, 380, 20))
    for record in records:
        weak = record["row"] >= 360
        record["meta"] = {"source": "fax" if weak else "email", "id": record["row"]}
        if weak:
            record["answer"]["choice"] = "billing"
            record["gold"] = "billing" if record["gold"] == "tech" else "sales"

    found = explore(site, imported(site, records), target_accuracy=0.95)

    def listed(groups):
        return [(group["of"], group["name"], group["accuracy"]["value"], group["under_target"]) for group in groups]

    assert found["chosen"]["accuracy"] == 0.95
    assert listed(found["by_option"]) == [("team", "billing", 0.5, True), ("team", "tech", 1.0, False)]
    assert listed(found["by_slice"]) == [("meta.source", "fax", 0.5, True), ("meta.source", "email", 1.0, False)]


def test_a_groups_total_counts_its_unanswered_rows_as_the_gates_coverage_does(site):
    def answer(state, asked):
        body = plausible()(state, asked)
        if int(state.split()[1]) < 10:
            del body["answers"]["mood"]
        return body

    site.jev.answer = answer

    found = explore(site, site.run(tickets(100)), target_accuracy=0.5, threshold=0)

    def total(groups, of):
        return sum(group["rows"] for group in found[groups] if group["of"] == of)

    assert (found["chosen"]["covered"], found["chosen"]["n"]) == (90, 100)
    assert (total("by_slice", "meta.source"), total("by_option", "team"), total("by_option", "mood")) == (100, 100, 90)


@pytest.mark.parametrize(
    "start",
    [
        {"target_accuracy": 0.85},
        {"target_accuracy": 0.8, "certify": 0.9},
        {"max_escalation": 0.3, "targets": {"mood": 0.8}},
        {"target_accuracy": 0.85, "guard": "holdout", "thresholds": {"mood": 0.5}},
    ],
)
def test_setting_a_gate_by_hand_changes_that_gate_and_no_other(site, start):
    run, goal = three_questions(site), {"guard": "bootstrap", "resamples": 20, "yes_precision": [0.8]} | start
    before = {gate["name"]: gate for gate in recommend(site, run, **goal)["gates"]}

    for name in ("_row", "team", "urgent", "urgent yes@0.8"):
        found = explore(site, run, **goal, gate=name, threshold=0.425)
        after = {gate["name"]: gate for gate in recommend(site, run, **found["goal"])["gates"]}

        own = after[name]
        assert (own["threshold"], own["by_hand"], own["certified"]) == (0.425, True, None)
        assert (own["accuracy"], own["coverage"]) == (found["chosen"]["accuracy"], found["chosen"]["coverage"])
        assert after == before | {name: own}


def test_a_gate_set_by_hand_is_published_as_typed_with_the_figures_of_its_rows(site):
    site.publish(ladder(site), target_accuracy=0.95, certify=0.95, thresholds={"team": 0.65})

    file = json.loads(served(site))

    assert file["questions"]["team"] == {
        "type": "choice",
        "threshold": 0.65,
        "accuracy": 0.92,
        "coverage": 0.75,
        "n": 400,
    }
    assert file["provenance"]["gates"]["team"] == {
        "rows": 400,
        "covered": 300,
        "target": 0.95,
        "provisional": False,
        "byHand": True,
    }


def test_a_nouls_gate_set_by_hand_keeps_both_sides_of_its_tie(site):
    run = imported(site, urgent_records((0.95, 40, 0), (0.05, 0, 40), (0.6, 10, 10)))

    [gate] = recommend(site, run, target_accuracy=0.9, thresholds={"urgent": 0.9})["gates"]
    [none] = recommend(site, run, target_accuracy=0.9, thresholds={"urgent": 0.95})["gates"]

    assert (gate["threshold"], gate["coverage"]) == (0.8999, 0.8)
    assert (none["status"], none["reason"]) == ("unreachable", "No row reaches 0.95, set by hand.")
    assert (
        "its gates are urgent"
        in site.post(f"/runs/{run['id']}/recommendations", {"target_accuracy": 0.9, "thresholds": {"team": 1}}, 422)[
            "detail"
        ]
    )


def test_the_explorer_copes_with_a_gate_that_covers_nothing_and_refuses_what_is_not_there(site):
    run = imported(site, urgent_records((0.9, 50, 5), (0.1, 5, 50)))

    found = explore(site, run, target_accuracy=0.9, threshold=1)

    assert (found["chosen"]["covered"], found["goal"], found["by_option"]) == (0, None, [])
    assert "gates are urgent" in explore(site, run, 422, target_accuracy=0.9, gate="team")["detail"]
    assert "length or meta" in explore(site, run, 422, target_accuracy=0.9, slice="colour")["detail"]
