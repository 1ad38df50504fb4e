import jev_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jev_eval.contract import GuardOptions, recommend_all, thresholds_document
from jev_eval.thresholds import picker
from jev_eval.yes import yes_cuts, yes_field
from pydantic import ValidationError

from jevboard.errors import InputError
from jevboard.evals.contract import gates_in
from jevboard.evals.curves import Curve
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import limiting_question, recommend, recommend_one
from tests.evals.runs import (
    RUNS,
    gates_of,
    generated,
    outcomes_of,
    published,
    record,
    records_of,
    sample_of,
    team_records,
    team_run,
    urgent_records,
)

GOALS = [{"target_accuracy": target} for target in (0.8, 0.9, 0.95, 0.99, 1.0)]
GOALS += [{"max_escalation": share} for share in (0.0, 0.3, 0.7, 1.0)]
GUARDS = [{"guard": "none"}, {"holdout": 0.3}, {"holdout": 0.5, "seed": 7, "tolerance": 1}]
STATUS = {"warn": "provisional"}


def answered_records(name):
    """jev-eval leaves unanswered rows out of a coverage and we do not, so the two are compared on the others."""
    return [record for record in records_of(name) if record["answer"] is not None]


def jev_evals(records, goal):
    """jev-eval's recommendations by our names, and its file.

    A Noul's confidence is rounded first, which is the listed difference: p and 1 − p are one tie.
    """
    scoring = jev_eval.score_records(records, goal.tolerance)
    for items in scoring.items.values():
        for item in items:
            object.__setattr__(item, "confidence", round(item.confidence, 12))
    options = GuardOptions(goal.guard, goal.resamples, goal.holdout, goal.seed)
    gates = recommend_all(scoring, picker(goal.target_accuracy, goal.max_escalation), options)
    cuts = yes_cuts(scoring, goal.yes_precision, options)
    by_name = {gate.qid: gate for gate in gates} | {f"{cut.qid} yes@{cut.target}": cut.rec for cut in cuts}
    return by_name, thresholds_document(gates, scoring, options, yes_field(cuts))


@pytest.mark.parametrize("name", RUNS)
def test_gates_equal_jev_evals_for_every_goal_with_no_guard_and_with_a_holdout(name):
    evidence, compared = outcomes_of(answered_records(name)).evidence(), 0
    for goal in (Goal(**aim, **guard, yes_precision=[0.7, 0.9]) for aim in GOALS for guard in GUARDS):
        ours, (theirs, _) = recommend(evidence, goal), jev_evals(answered_records(name), goal)
        assert [gate.name for gate in ours] == list(theirs)
        for gate, other in zip(ours, theirs.values(), strict=True):
            # jev-eval publishes a gate that covers no held-out row, as 0% accurate.
            status = "unstable" if other.point and not other.point.covered else STATUS.get(other.status, other.status)
            assert (gate.status, gate.n) == (status, other.n)
            if gate.usable:
                compared += 1
                assert gate.threshold == pytest.approx(other.point.threshold, abs=1.01e-4)
                assert (gate.accuracy, gate.coverage) == pytest.approx((other.point.accuracy, other.point.coverage))
                assert gate.in_sample.covered == other.in_sample.covered
    assert compared >= 15


@pytest.mark.parametrize(
    ("name", "aim"),
    [
        ("banking77", {"target_accuracy": 0.85}),
        ("banking77", {"max_escalation": 0.3}),
        ("clinc150", {"target_accuracy": 0.95}),
        ("sms-spam", {"target_accuracy": 0.95}),
        ("support-tickets", {"target_accuracy": 0.92}),
        ("generated", {"target_accuracy": 0.92, "yes_precision": [0.8]}),
        ("unrounded", {"max_escalation": 0.3}),
    ],
)
def test_the_bootstrap_picks_jev_evals_gate_and_agrees_out_of_bag(name, aim):
    theirs, _ = jev_evals(answered_records(name), Goal(**aim, resamples=120))
    wide = [
        gate for gate in gates_of(outcomes_of(answered_records(name)), **aim).values() if (gate.coverage or 0) > 0.5
    ]
    assert wide
    for gate in wide:
        other = theirs[gate.name]
        assert gate.in_sample.covered == other.in_sample.covered
        assert gate.accuracy == pytest.approx(other.point.accuracy, abs=0.01)
        assert gate.coverage == pytest.approx(other.point.coverage, abs=0.04)
        assert gate.accuracy_range == pytest.approx(other.interval.accuracy, abs=0.04)


@pytest.mark.parametrize("guard", GUARDS)
def test_the_file_is_jev_evals_with_provenance_added(guard):
    records = [record for record in generated(3, decimals=1) if record["answer"] is not None]
    goal = {"target_accuracy": 0.85, "yes_precision": [0.9, 0.7], **guard}
    ours, (_, theirs) = published(outcomes_of(records), **goal), jev_evals(records, Goal(**goal))
    assert list(ours) == [*theirs, "provenance"]
    for part in ("version", "model", "guard", "tolerance", "composite", "definitions"):
        assert ours[part] == theirs[part]
    for gate, other in zip(gates_in(ours), gates_in(theirs), strict=True):
        assert (gate.name, gate.accuracy, gate.coverage, gate.n) == (
            other.name,
            other.accuracy,
            other.coverage,
            other.n,
        )
    assert [cut["recall"] for cut in ours["yesAt"]["urgent"]] == [cut["recall"] for cut in theirs["yesAt"]["urgent"]]


def test_a_gate_takes_all_of_a_tie_or_none():
    gate = gates_of(team_run((1.0, 95, 5), (0.8, 85, 15), (0.5, 50, 50)), target_accuracy=0.9, guard="none")["team"]
    assert (gate.threshold, gate.accuracy, gate.coverage) == (0.8, 0.9, 2 / 3)


def test_a_noul_gate_keeps_both_sides_of_its_tie():
    run = outcomes_of(urgent_records((0.95, 30, 0), (0.05, 0, 30), (0.6, 20, 20)))
    gate = gates_of(run, target_accuracy=0.99)["urgent"]
    assert (gate.threshold, gate.in_sample.covered, gate.threshold_range) == (0.8999, 60, (0.8999, 0.8999))


def test_a_noul_gate_allows_for_the_side_of_its_tie_that_the_sample_lacks():
    for hundredths in range(1, 49):
        sides = hundredths / 100, (100 - hundredths) / 100
        for seen in sides:
            cut = Curve(sample_of([abs(seen - 0.5) * 2], [True], kind="noul")).cut(0)
            assert abs(sides[0] + 0.01 - 0.5) * 2 < cut <= min(abs(p - 0.5) * 2 for p in sides)


NEAR = st.builds(lambda k, off: k / 100 + off, st.integers(1, 99), st.sampled_from([1e-16, -1e-13, 5e-13, 3e-9, -4e-5]))
ANSWERS = st.one_of(st.integers(0, 100).map(lambda k: k / 100), st.floats(0, 1), NEAR)


@given(st.lists(ANSWERS, min_size=1, max_size=30), st.sampled_from(["choice", "noul"]))
def test_every_gate_has_a_number_that_selects_exactly_its_rows(answers, kind):
    confidence = [abs(p - 0.5) * 2 for p in answers] if kind == "noul" else answers
    curve = Curve(sample_of(confidence, [True] * len(answers), kind=kind))
    for gate in range(len(curve)):
        assert 0 <= curve.cut(gate) <= 1
        assert [value >= curve.cut(gate) for value in confidence] == (curve.tie_of <= gate).tolist()


@given(
    st.lists(st.tuples(ANSWERS, ANSWERS, ANSWERS, st.booleans()), min_size=1, max_size=12),
    st.floats(0, 1),
    st.sampled_from([{"guard": "none"}, {"holdout": 0.3}, {"resamples": 5}]),
)
@pytest.mark.slow
def test_a_reader_of_the_file_selects_exactly_the_measured_rows(kinds, share, guard):
    rows, records = (kinds * 50)[:50], []
    for row, (team, mood, p, right) in enumerate(rows):
        records.append(record(row, "team", {"choice": "tech", "confidence": team}, "tech" if right else "sales"))
        records.append(record(row, "mood", {"score": 0, "confidence": mood}, "low"))
        records.append(record(row, "urgent", {"noul": p}, right))
    run, goal = outcomes_of(records), {"max_escalation": share, "yes_precision": [0.6], **guard}
    reads = {
        "team": [(team, right) for team, _, _, right in rows],
        "mood": [(mood, True) for _, mood, _, _ in rows],
        "_row": [(min(team, mood), right) for team, mood, _, right in rows],
        "urgent": [(abs(p - 0.5) * 2, (p >= 0.5) == right) for _, _, p, right in rows],
        "urgent yes@0.6": [(p, right) for _, _, p, right in rows],
    }
    measured = gates_of(run, **goal)
    for gate in gates_in(published(run, **goal)):
        passed = [right for value, right in reads[gate.name] if value >= gate.threshold]
        point = measured[gate.name].in_sample
        assert (len(passed), passed.count(False)) == (point.covered, point.wrong)


@pytest.mark.parametrize(("rows", "status"), [(49, "refused"), (50, "provisional"), (199, "provisional"), (200, "ok")])
def test_the_minimums_count_each_state_once(rows, status):
    records = team_records((0.9, rows, 0))
    repeats = [records[0] | {"row": rows + extra} for extra in range(200)]
    gate = gates_of(outcomes_of(records + repeats), target_accuracy=0.9)["team"]
    assert (gate.status, gate.n, gate.states) == (status, rows + 200, rows)


def test_an_unreachable_gate_says_how_near_it_came_without_rounding_up_to_the_target():
    run = team_run((0.9, 1899, 101), (0.9, 499, 26))
    gate = gates_of(run, target_accuracy=0.95)["team"]
    assert gate.reason == "No gate reaches 95% accuracy. The best is 94.9%, on 2,525 of the rows."
    assert published(run, target_accuracy=0.95)["questions"] == {}


def test_a_gate_that_the_guard_cannot_score_is_unstable():
    assert gates_of(team_run((1.0, 1, 0), (0.5, 30, 30)), target_accuracy=0.99)["team"].status == "unstable"


def test_the_bootstrap_exposes_a_lucky_gate_on_uninformative_confidences():
    random, goal = np.random.default_rng(1), Goal(target_accuracy=0.6, resamples=100)
    samples = (sample_of(random.random(200), random.random(200) < 0.5) for _ in range(30))
    gates = [gate for sample in samples if (gate := recommend_one("q", sample, goal, 0.6)).usable]
    assert np.mean([gate.in_sample.accuracy for gate in gates]) > 0.6
    assert np.mean([gate.accuracy for gate in gates]) < 0.55


def test_the_bootstrap_finds_a_known_truth_among_many_unrounded_confidences():
    random = np.random.default_rng(2)
    confidence = random.random(40_000)
    sample = sample_of(confidence, random.random(40_000) < 0.6 + 0.4 * confidence)
    gate = recommend_one("q", sample, Goal(target_accuracy=0.9, resamples=200), 0.9)
    assert gate.threshold_range[0] < 0.5 < gate.threshold_range[1] < gate.threshold_range[0] + 0.06
    assert gate.accuracy == pytest.approx(0.9, abs=0.002)


def test_the_bootstrap_follows_its_seed_and_is_the_same_on_merged_evidence():
    evidence, goal = outcomes_of(records_of("generated")).evidence(), Goal(target_accuracy=0.9, resamples=50)
    assert recommend(evidence, goal) == recommend(evidence.merged(), goal)
    assert recommend(evidence, goal) != recommend(evidence, goal.model_copy(update={"seed": 1}))
    with pytest.raises(ValueError, match="not a merged sample"):
        recommend(evidence.merged(), Goal(target_accuracy=0.9, holdout=0.3))


def test_a_question_can_have_its_own_target():
    run = outcomes_of(records_of("generated"))
    gates = gates_of(run, target_accuracy=0.8, targets={"team": 0.95}, guard="none")
    assert {name: gate.target for name, gate in gates.items()} == {
        "mood": 0.8,
        "team": 0.95,
        "urgent": 0.8,
        "_row": 0.8,
    }
    assert gates["team"].accuracy >= 0.95 > gates["mood"].accuracy
    with pytest.raises(InputError, match="an accuracy for 'teem'"):
        gates_of(run, target_accuracy=0.8, targets={"teem": 0.95})


@pytest.mark.parametrize("aim", [{"target_accuracy": 0.9}, {"max_escalation": 0.3}])
def test_the_limiting_question_is_the_one_that_does_worst_alone(aim):
    assert limiting_question(outcomes_of(records_of("support-tickets")).evidence(), Goal(**aim)) == "priority"


def test_provenance_holds_the_held_out_counts():
    document = published(team_run((0.9, 100, 0)), target_accuracy=0.9, holdout=0.3, certify=0.9)
    recorded = {
        "rows": 30,
        "covered": 30,
        "acted": 100,
        "total": 100,
        "target": 0.9,
        "provisional": True,
        "certified": 0.9,
    }
    assert document["provenance"]["gates"] == {"team": recorded}
    assert Goal(**document["provenance"]["goal"]) == Goal(target_accuracy=0.9, holdout=0.3, certify=0.9)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "give target_accuracy or max_escalation"),
        ({"target_accuracy": 95}, "less than or equal to 1"),
        ({"target_accuracy": float("nan")}, "finite"),
        ({"yes_precision": [0]}, "greater than 0"),
        ({"target_accuracy": 0.9, "max_escalation": 0.3}, "not both"),
        ({"max_escalation": 0.3, "certify": 0.95}, "cannot go with max_escalation"),
        ({"yes_precision": [0.9], "targets": {"team": 0.9}}, "for one question needs"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(fields, reason):
    with pytest.raises(ValidationError, match=reason):
        Goal(**fields)
