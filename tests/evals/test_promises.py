import numpy as np
import pytest

import jevboard
from jevboard.errors import InputError
from jevboard.evals.applying import Rules
from jevboard.evals.contract import build_document, gates_in, handled_by_policy, without_policy
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.groups import Grouping
from jevboard.evals.readers import hazards
from jevboard.formats.cache_outcomes import group_or_blank, score_cache
from jevboard.formats.thresholds import read_thresholds, thresholds_bytes
from tests.evals.runs import generated, in_languages, record, said

BY = {"target_accuracy": 0.95, "certify": 0.95, "by": "meta.language"}
EN, DE = [("tech", 1.0, 400, 0), ("tech", 0.8, 398, 2)], [("tech", 1.0, 100, 0), ("tech", 0.8, 75, 25)]


def picked(records, **goal):
    """Return the gate that a row follows, and the file."""
    outcomes, goal = score_cache(records, "meta.language", group_or_blank).grouped("language"), Goal(**goal)
    gates = gates_for(outcomes, goal)
    return gates[0], read_thresholds(thresholds_bytes(build_document(outcomes.evidence(), goal, gates)))


def cuts(gate):
    return {each.name: each.threshold for each in gate.groups}


def test_each_group_gets_its_own_gate_and_other_readers_the_strictest():
    records = in_languages(en=EN, de=DE)
    gate, file = picked(records, **BY)

    assert picked(records, target_accuracy=0.95, certify=0.95)[0].threshold == 0.8  # which is 87.5% right in de
    assert cuts(gate) == {"language = en": 0.8, "language = de": 1.0}
    assert [(each.handled, each.share, each.certified) for each in gates_in(file)] == [(1, 0.8, 0.95), (0.5, 0.2, 0.95)]
    assert gate.handled == handled_by_policy(file) == 0.9
    assert [each.threshold for each in gates_in(without_policy(file))] == [1.0]
    assert hazards(None, file) == []


def test_a_group_has_its_own_target_or_no_gate():
    gate, _ = picked(in_languages(en=EN, de=DE), **BY, group_targets={"de": 0.8})
    barred, file = picked(in_languages(en=EN, de=DE), **BY, group_targets={"de": None})

    assert (cuts(gate)["language = de"], gate.handled, barred.handled) == (0.8, 1.0, 0.8)
    assert file["policy"]["groups"][1] == {"values": ["de"]}
    assert "whose language is de, which has no gate" in hazards(None, file)[0]


def test_groups_too_small_to_certify_are_pooled_unless_they_have_their_own_target():
    # 0.95 ** 80 is the first power under a third of 5%, and 0.99 ** 408.
    sizes = {"en": 80, "fr": 79, "it": 30, "ja": 30}
    records = in_languages(**{name: [("tech", 1.0, rows, 0)] for name, rows in sizes.items()})

    en, ja, pool = picked(records, **BY, group_targets={"ja": 0.99})[0].groups

    assert (en.usable, ja.usable, ja.lacks) == (True, False, 378)
    assert (pool.usable, pool.n, pool.pooled) == (True, 109, {"fr": 1, "it": 50})


def test_rows_with_no_value_escalate_and_publishing_says_that_other_readers_act_on_them():
    gate, file = picked([*in_languages(en=EN), *said(("tech", 1.0, 200, 0), start=800)], **BY)
    assert (gate.handled, gate.ungrouped) == (0.8, 200)
    assert "have no language" in hazards(None, file)[0]


def test_a_state_counts_once_in_each_group_that_has_it():
    answer = {"choice": "tech", "confidence": 1.0}
    records = [
        record(row, "team", answer, "tech", state=f"{row % 100}", meta={"language": "en" if row < 300 else "de"})
        for row in range(400)
    ]
    assert [(each.n, each.states) for each in picked(records, **BY)[0].groups] == [(300, 100), (100, 100)]


def test_an_option_that_always_escalates_is_a_group_with_no_gate():
    records = said(("billing", 0.7, 300, 0), ("sales", 1.0, 200, 0), ("tech", 1.0, 100, 0), ("tech", 0.7, 60, 40))
    gate, _ = picked(records, **BY | {"by": "team"}, escalate={"team": ["sales"]})
    assert cuts(gate) == {"team = billing": 0.7, "team = sales": None, "team = tech": 1.0}
    assert gate.handled == 400 / 700


def with_sales(caught, *misses):
    """Of the rows that truly are sales, some are answered so, and one is answered tech at each of `misses`."""
    missed = [("tech", confidence, 0, 1) for confidence in misses]
    return said(("sales", 1.0, caught, 0), *[("tech", each, 300, 0) for each in (1.0, 0.9, 0.8, 0.7)], *missed)


@pytest.mark.parametrize(
    ("caught", "misses", "certify", "threshold"),
    [
        (147, (0.8, 0.7), 0.95, 0.9),  # 149 rows allow no miss
        (234, (0.8, 0.7), 0.95, 0.8),  # 236 allow one
        (234, (0.8, 0.8), 0.95, 0.9),  # a tie goes whole
        (147, (0.8, 0.7), None, 0.7),  # 2 in 149 is under 2%
        (148, (1.0,), 0.95, None),
        (148, (), 0.95, None),
    ],
)
def test_a_limit_on_misses_stops_the_gate_above_the_miss_that_is_one_too_many(caught, misses, certify, threshold):
    goal = {"certify": certify, "max_missed": {"team": {"sales": 0.02}}}
    for more in ({"target_accuracy": 0.9}, {}):
        gate, file = picked(with_sales(caught, *misses), **goal | more)
        assert gate.threshold == file["questions"].get("team", {}).get("threshold") == threshold


def test_a_limit_says_how_many_rows_it_lacks():
    gate, file = picked(with_sales(100), target_accuracy=0.9, certify=0.95, max_missed={"team": {"sales": 0.02}})
    assert (gate.limits[0].lacks, gates_in(file)) == (49, [])
    assert "needs 149 rows that truly are sales, and there are 100" in gate.reason


def test_a_limit_on_misses_binds_every_group():
    records = in_languages(en=[("sales", 1.0, 200, 0), ("tech", 0.8, 400, 0)], de=[*EN[:1], ("tech", 0.8, 399, 1)])
    gate, file = picked(records, **BY, max_missed={"team": {"sales": 0.02}})
    assert set(cuts(gate).values()) == {1.0}
    limit = gates_in(file)[-1]
    assert (limit.missed, limit.covered, limit.accuracy, limit.target) == (("team", "sales"), 201, 1.0, 0.98)


def test_an_advisory_question_holds_no_row_back_and_a_limited_one_joins_those_that_decide():
    records = generated(0, 1500)
    alone = {each.name: each for each in gates_in(picked(records, target_accuracy=0.85)[1])}
    gate, file = picked(records, target_accuracy=0.85, gated=["team"])
    limited, both = picked(records, target_accuracy=0.7, max_missed={"urgent": {"yes": 0.2}})

    assert (gate.threshold, gate.handled) == (alone["team"].threshold, alone["team"].handled)
    assert gate.handled > alone["_row"].handled
    assert [each.name for each in gates_in(file)] == ["team", "mood", "urgent"]
    assert hazards(None, file) == []
    assert limited.gated == ["mood", "team", "urgent"]
    assert "however unsure the answer to urgent is" in hazards(None, both)[0]


def test_gating_the_usual_questions_writes_no_policy():
    assert "policy" not in picked(generated(0), target_accuracy=0.8, gated=["team", "mood"])[1]


def test_giving_up_a_promise_is_a_hazard_and_making_one_is_not():
    records = in_languages(en=EN, de=DE)
    one, each = picked(records, target_accuracy=0.95)[1], picked(records, **BY)[1]
    assert hazards(one, each) == []
    assert "drops the gate language = de" in hazards(each, one)[1]


@pytest.mark.parametrize(
    ("goal", "said"),
    [
        ({"gated": ["teem"]}, "Did you mean 'team'"),
        ({"by": "language"}, "meta.<field>"),
        ({"by": "meta.language", "group_targets": {"dee": 0.9}}, "Did you mean 'de'"),
        ({"max_missed": {"team": {"sale": 0.1}}}, "Did you mean 'sales'"),
        ({"max_missed": {"teem": {"sales": 0.1}}}, "the run's questions are team"),
        ({"by": "meta.language", "thresholds": {"team": 0.9}}, "its gates are language = en, language = de"),
    ],
)
def test_a_misspelled_name_is_refused(goal, said):
    with pytest.raises(InputError, match=said):
        picked(in_languages(en=EN, de=DE), target_accuracy=0.95, **goal)


@pytest.mark.parametrize(
    ("value", "cause"), [(lambda row: row, "800 different values"), (lambda _: None, "no row has")]
)
def test_a_field_that_makes_no_groups_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        picked([each | {"meta": {"language": value(each["row"])}} for each in said(*EN)], **BY)


def test_values_that_json_cannot_tell_apart_are_one_group():
    grouping = Grouping.of([2, 2.0, "2", None, True, "", float("nan")])
    assert (grouping.names, grouping.codes.tolist()) == (["2", "true"], [0, 0, 0, -1, 1, -1, -1])
    assert np.flatnonzero(grouping.among(["true"])).tolist() == [4]


def test_the_library_writes_the_same_policy_and_counts_unanswered_rows():
    records = [*in_languages(en=EN, de=DE), record(1000, "team", None, "tech", meta={"language": "de"})]
    scoring, options = jevboard.score_records(iter(records)), jevboard.GuardOptions()
    pick = jevboard.picker(target_accuracy=0.95, certify=0.95)

    [found] = jevboard.recommend_all(scoring, pick, options, by="meta.language")

    assert found.promises["language = de"].in_sample.coverage == 100 / 201
    assert jevboard.thresholds_document([found], scoring, options)["policy"] == picked(records, **BY)[1]["policy"]


@pytest.mark.parametrize("decimals", [2, None])
@pytest.mark.parametrize(
    "goal",
    [
        {"by": "meta.language", "gated": ["urgent"], "max_missed": {"urgent": {"yes": 0.03}}},
        {"by": "urgent", "gated": ["team", "mood"], "escalate": {"team": ["sales"]}},
        {"by": "meta.language", "gated": ["team"], "escalate": "auto", "group_targets": {"7": 0.9}},
    ],
)
def test_applying_the_file_acts_on_exactly_the_rows_that_were_counted(goal, decimals):
    records = [each | {"meta": {"language": each["meta"]["source"]}} for each in generated(1, 600, decimals=decimals)]
    gate, file = picked(records, target_accuracy=0.75, guard="none", **goal)
    replies, rules = {}, Rules(file)
    for each in records:
        replies.setdefault(each["row"], ({}, each["meta"]))[0][each["id"]] = each["answer"]

    acted = sum(rules.decide({"answers": answers}, meta=meta).act for answers, meta in replies.values())

    assert 0 < acted == gate.in_sample.covered == sum(each.acted for each in gates_in(file) if each.values)
