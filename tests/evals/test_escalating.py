import json

import pytest

import jevboard
from jevboard.errors import InputError
from jevboard.evals import drift
from jevboard.evals.applying import decide, leading_gates
from jevboard.evals.contract import build_document, gates_in, without_policy
from jevboard.evals.escalating import gates_for, lists_for, weak_options
from jevboard.evals.goals import Goal
from jevboard.evals.intervals import Share, clearly_under
from jevboard.evals.readers import hazards
from jevboard.formats.thresholds import read_thresholds, thresholds_bytes
from tests.evals.runs import generated, one_weak_option, outcomes_of, published, records_of, said


def file_for(outcomes, **goal):
    goal = Goal(**goal)
    return read_thresholds(thresholds_bytes(build_document(outcomes.evidence(), goal, gates_for(outcomes, goal))))


def test_a_listed_option_is_left_out_of_the_pick_and_counts_in_the_coverage():
    # 600 rows. Without sales, 1.0 covers 300 with none wrong, and 0.6 covers 400 with 40 wrong.
    outcomes = outcomes_of(one_weak_option())

    [gate] = gates_for(outcomes, Goal(target_accuracy=0.95, guard="none", escalate={"team": ["sales"]}))

    assert (gate.threshold, gate.accuracy, gate.coverage, gate.handled, gate.n) == (1.0, 1.0, 0.5, 0.5, 600)
    assert (gate.escalate, gate.plain.status) == ({"team": ["sales"]}, "unreachable")


@pytest.mark.parametrize(("limit", "threshold"), [(0.5, 1.0), (0.4, 0.6), (0.3, None)])
def test_listed_answers_count_toward_an_escalation_limit(limit, threshold):
    goal = Goal(max_escalation=limit, guard="none", escalate={"team": ["sales"]})
    assert gates_for(outcomes_of(one_weak_option()), goal)[0].threshold == threshold


def test_an_option_is_weak_above_twice_the_allowed_errors_among_its_confident_answers():
    # At 95%, 10% wrong is not more than twice. The fifth of the rows at 0.3 is not looked at.
    records = said(("billing", 1.0, 36, 4), ("tech", 1.0, 35, 5), ("sales", 0.9, 5, 0), ("sales", 0.3, 0, 15))
    assert weak_options(outcomes_of(records).columns["team"], 0.95) == ["tech"]


def test_auto_picks_on_states_that_did_not_choose():
    records = one_weak_option()
    outcomes = outcomes_of(records + [each | {"row": each["row"] + 600} for each in records])

    lists, picking = lists_for(outcomes, Goal(target_accuracy=0.95, escalate="auto"))

    assert "sales" in lists["team"]
    assert (len(picking), len(set(picking.state.tolist()))) == (800, 400)


@pytest.mark.parametrize("escalate", ["auto", {"team": ["sales"], "urgent": [True]}])
def test_outside_the_policy_the_file_is_the_one_without_escalate(escalate):
    outcomes = outcomes_of(generated(0, 900))

    file, plain = file_for(outcomes, target_accuracy=0.85, escalate=escalate), published(outcomes, target_accuracy=0.85)

    assert "composite" in file["policy"]
    assert gates_in(without_policy(file)) == gates_in(plain)
    assert (file["questions"], file["composite"], file["version"]) == (plain["questions"], plain["composite"], 1)


def test_a_check_and_a_reader_cover_the_rows_that_the_policy_was_measured_on():
    records = generated(0, 900)
    outcomes = outcomes_of(records)
    file = file_for(outcomes, target_accuracy=0.85, guard="none", escalate={"team": ["sales"], "mood": ["low"]})
    replies = {}
    for each in records:
        replies.setdefault(each["row"], {})[each["id"]] = each["answer"]

    [leading] = leading_gates(file)
    checked = next(gate for gate in drift.check(file, outcomes).gates if gate.name == "_row")

    assert leading.escalate == {"mood": ["low"], "team": ["sales"]}
    assert sum(decide(file, {"answers": each}).act for each in replies.values()) == leading.covered == checked.covered


def test_what_other_readers_would_do_is_a_hazard_for_a_typed_list_or_a_missing_gate():
    weak, sound = outcomes_of(one_weak_option()), outcomes_of(generated(0, 900))

    assert "finds no such gate" in hazards(None, file_for(weak, target_accuracy=0.85, escalate="auto"))[0]
    assert hazards(None, file_for(sound, target_accuracy=0.85, escalate="auto")) == []
    [typed] = hazards(None, file_for(sound, target_accuracy=0.85, escalate={"team": ["sales"]}))
    assert "handles a confident sales for team" in typed


def test_a_gate_that_was_certified_on_all_answers_promises_nothing_once_the_good_ones_are_listed():
    outcomes = outcomes_of(said(("billing", 1.0, 900, 0), ("tech", 1.0, 80, 20)))

    file = file_for(outcomes, target_accuracy=0.95, certify=0.95, guard="none", escalate={"team": ["billing"]})

    assert [gate.certified for gate in gates_in(without_policy(file)) + gates_in(file)] == [0.95, None]
    assert "promises nothing of the rest" in hazards(None, file)[0]


@pytest.mark.parametrize("escalate", [{"nobody": ["sales"]}, {"team": ["fraud"]}])
def test_an_unknown_question_or_option_is_named(escalate):
    with pytest.raises(InputError, match=r"'nobody'|'fraud'"):
        gates_for(outcomes_of(one_weak_option()), Goal(target_accuracy=0.9, escalate=escalate))


def test_on_clinc150_auto_certifies_98_percent_for_most_rows_and_the_library_writes_the_same_file():
    records = records_of("clinc150")[::2]
    file = file_for(outcomes_of(records), target_accuracy=0.98, certify=0.95, escalate="auto")
    scoring, options = jevboard.score_records(records), jevboard.GuardOptions()
    pick = jevboard.picker(target_accuracy=0.98, certify=0.95)

    written = jevboard.thresholds_document(
        jevboard.recommend_all(scoring, pick, options, escalate="auto"), scoring, options
    )

    assert leading_gates(file)[0].handled > 0.75
    assert json.loads(json.dumps(written["policy"])) == file["policy"]


def test_a_handful_of_rows_or_of_misses_is_never_clearly_under():
    groups = Share.of(0, 3), Share.of(8, 10), Share.of(7, 10), Share.of(97, 100)
    assert [clearly_under(each, 0.98) for each in groups] == [False, False, True, False]
