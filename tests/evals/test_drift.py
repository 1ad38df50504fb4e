from collections import Counter
from dataclasses import replace

import jev_eval
import numpy as np
import pytest
from jev_eval.check import check as jev_evals_check
from scipy.stats import binom, fisher_exact

from jevboard.evals.contract import gates_in
from jevboard.evals.drift import check
from jevboard.evals.significance import fisher_rise, holm
from tests.evals.runs import TEAM, generated, outcomes_of, published, records_of, team_records, team_run

THEN = team_run((0.9, 285, 15), (0.5, 50, 50))
FILE = published(THEN, target_accuracy=0.95, guard="none")


def later(*groups):
    return team_run(*groups, start=1000)


def asked(run, **changes):
    return replace(run, source=replace(run.source, **changes))


@pytest.mark.slow
def test_classic_gives_jev_evals_statuses_but_for_the_listed_differences():
    seen = Counter()
    for seed in range(24):
        goal = {"target_accuracy": 0.88, "yes_precision": [0.9], "tolerance": seed % 2, "guard": "none"}
        document = published(outcomes_of(generated(seed % 4, 300)), **goal)
        records = generated(100 + seed, [25, 120, 300][seed % 3], worse=seed // 3 % 4 * 0.03, start=1000)
        theirs = jev_evals_check(document, jev_eval.score_records(records, goal["tolerance"]))
        for ours, other in zip(check(document, outcomes_of(records), "classic").gates, theirs, strict=True):
            assert (ours.name, ours.covered, ours.accuracy or 0) == (other.name, other.covered, other.accuracy)
            assert ours.status == ("too few rows" if 0 < other.covered < 30 else other.status)
            seen[ours.status] += 1
    assert min(seen[status] for status in ("holds", "drifted", "too few rows")) >= 10


@pytest.mark.parametrize(
    "counts",
    [
        (15, 300, 30, 300),
        (0, 40, 3, 35),
        (5, 50, 0, 60),
        (20, 400, 260, 4000),
        (0, 9, 0, 9),
        (9, 9, 9, 9),
        (0, 200, 200, 200),
        (50_000, 10**6, 51_000, 10**6),
    ],
)
def test_the_p_value_is_fishers(counts):
    wrong_then, then, wrong_now, now = counts
    table = [[wrong_now, now - wrong_now], [wrong_then, then - wrong_then]]
    assert fisher_rise(*counts) == pytest.approx(fisher_exact(table, alternative="greater").pvalue, rel=1e-9, abs=0)


def test_holm_steps_down_and_stops_at_the_first_that_stands():
    assert holm({"a": 0.01, "b": 0.013, "c": 0.021, "d": 0.03}, 0.04) == {"a", "b"}
    assert holm({"a": 0.021, "b": 0.021}, 0.04) == set()


@pytest.mark.parametrize(
    ("wrong", "exact", "classic"),
    [(22, "holds", "holds"), (23, "watch", "drifted"), (26, "watch", "drifted"), (27, "drifted", "drifted")],
)
def test_what_only_the_classic_rule_flags_reads_watch(wrong, exact, classic):
    run = later((0.9, 300 - wrong, wrong), (0.5, 50, 50))
    for rule, status in (("exact", exact), ("classic", classic)):
        result = check(FILE, run, rule)
        assert (result.gates[0].status, result.status) == (status, "failed" if status == "drifted" else "ok")


def test_a_failure_says_which_gate_fell_how_far_and_on_how_many_rows():
    result = check(FILE, later((0.9, 240, 60)))
    assert result.reasons == ["The gate team fell 15.0 points in accuracy, from 95.0% to 80.0%, on 300 rows."]


def test_the_detectable_drop_is_caught_four_times_in_five():
    drop = check(FILE, later((0.9, 285, 15))).gates[0].detectable_drop
    assert binom.sf(26, 300, 0.05 + drop) == pytest.approx(0.8)


@pytest.mark.parametrize(("wrong", "above"), [(2, "yes"), (15, "unclear"), (30, "no")])
def test_a_gate_is_above_its_target_only_when_its_whole_range_is(wrong, above):
    assert check(FILE, later((0.9, 300 - wrong, wrong))).gates[0].above_target == above


def test_the_exact_rule_counts_a_repeated_state_once():
    records = team_records((0.9, 95, 5), start=1000)
    run = outcomes_of(records + [records[-1] | {"row": 2000 + extra} for extra in range(50)])
    assert [check(FILE, run, rule).status for rule in ("exact", "classic")] == ["ok", "failed"]


@pytest.mark.parametrize("rule", ["exact", "classic"])
class TestUnderEitherRule:
    @pytest.mark.parametrize("wrong", [0, 29])
    def test_under_30_covered_rows_is_inconclusive_whichever_way_they_look(self, rule, wrong):
        result = check(FILE, later((0.9, 29 - wrong, wrong)), rule)
        assert (result.status, result.gates[0].status) == ("inconclusive", "too few rows")

    def test_coverage_that_falls_to_zero_fails(self, rule):
        result = check(FILE, later((0.5, 100, 0)), rule)
        assert (result.status, result.reasons) == (
            "failed",
            ["The gate team handles 0.0% of 100 rows, down from 75.0%."],
        )

    @pytest.mark.parametrize(
        ("covered", "rows", "status"), [(2720, 4000, "holds"), (2680, 4000, "coverage dropped"), (36, 60, "holds")]
    )
    def test_lost_coverage_must_be_over_a_tenth_and_beyond_chance(self, rule, covered, rows, status):
        assert check(FILE, later((0.9, covered, 0), (0.5, rows - covered, 0)), rule).gates[0].status == status

    @pytest.mark.parametrize(("unanswered", "status"), [(10, "ok"), (11, "failed"), (100, "failed")])
    def test_over_a_tenth_unanswered_fails(self, rule, unanswered, status):
        assert check(FILE, later((0.9, 100 - unanswered, 0), (None, unanswered, 0)), rule).status == status


def test_the_composite_is_the_files_whatever_else_the_run_asks():
    records = records_of("generated")
    document = published(outcomes_of(records), target_accuracy=0.85, guard="none")
    extra = [line | {"id": "other", "answer": None} for line in records if line["id"] == "team"]
    composite = check(document, outcomes_of(records + extra)).gates[-1]
    assert (composite.name, composite.status, round(composite.accuracy, 4)) == ("_row", "holds", composite.recorded)
    without_mood = check(document, outcomes_of([line for line in records if line["id"] != "mood"]))
    assert [gate.status for gate in without_mood.gates] == ["no data", "holds", "holds", "no data"]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"model": "other"}, "measured on the model jev-latest, and these rows on other"),
        ({"versions": ["jev-2"]}, "changed from jev-1 to jev-2"),
        ({"questions": {"team": TEAM | {"instructions": "Who?"}}}, "team was reworded"),
        ({"questions": {"team": TEAM | {"criteria": dict(reversed(TEAM["criteria"].items()))}}}, "team was reworded"),
    ],
)
def test_a_change_of_model_or_wording_warns(changes, warning):
    document, run = published(asked(THEN, versions=["jev-1"]), target_accuracy=0.95), later((0.9, 100, 0))
    assert check(document, run).warnings == []
    (only,) = check(document, asked(run, **changes)).warnings
    assert warning in only


def test_the_rows_that_the_gates_were_picked_on_warn_however_their_hashes_are_held():
    signed = replace(THEN, state=THEN.state.astype(np.int64))
    assert "These rows are the same" in check(FILE, signed.take(np.arange(400)[::-1])).warnings[0]
    assert "300 of these 400 rows" in check(FILE, THEN, picked_on=signed.state[:300]).warnings[0]
    assert check(FILE, THEN, picked_on=signed.state[:200]).warnings == []


def test_an_imported_file_has_its_counts_worked_out_and_says_so():
    document = {part: value for part, value in FILE.items() if part != "provenance"}
    document["guard"] = {"method": "holdout", "fraction": 0.25, "seed": 0}
    result = check(document, later((0.9, 100, 0)))
    assert (result.gates[0].then.n, result.gates[0].then.covered, result.gates[0].then.wrong) == (100, 75, 4)
    assert "do not record their row counts" in result.warnings[0]


def test_a_yes_target_keeps_its_name_when_another_program_writes_it_as_a_whole_number():
    document = published(outcomes_of(records_of("sms-spam")), yes_precision=[1.0], guard="none")
    document["yesAt"]["spam"][0]["target"] = 1
    assert [(gate.name, gate.counted) for gate in gates_in(document)] == [("spam yes@1.0", True)]


def test_a_gate_without_labels_or_a_required_one_without_rows_leaves_the_check_inconclusive():
    records = records_of("generated")
    document = published(outcomes_of(records), target_accuracy=0.85, guard="none")
    result = check(document, outcomes_of([line for line in records if line["id"] != "urgent"]))
    assert (result.status, len(result.reasons)) == ("inconclusive", 1)
    assert result.reasons[0].startswith("The gate urgent could not be judged: 0 of")
    document["composite"] |= {"threshold": 1.1, "coverage": 0}
    document["provenance"]["gates"]["_row"]["covered"] = 0
    statuses = [check(document, outcomes_of(records), required=names).status for names in ([], ["_row"])]
    assert statuses == ["ok", "inconclusive"]


def test_the_coverage_when_published_is_what_the_threshold_itself_took():
    document = FILE | {"questions": {"team": FILE["questions"]["team"] | {"coverage": 0.781}}}
    then = check(document, later((0.9, 100, 0))).gates[0].then
    assert (then.coverage, then.covered, then.n) == (0.75, 300, 400)
