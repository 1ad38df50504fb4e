import random
from dataclasses import replace

import jev_eval
import numpy as np
import pytest
from scipy.stats import binomtest

from jevboard.errors import InputError
from jevboard.evals.compare import compare_runs, difference_range, mcnemar
from jevboard.evals.slices import by_length, by_values, meta_field, slice_question
from tests.evals.runs import RUNS, TEAM, generated, outcomes_of, record, records_of, team_run


def rival_of(records):
    """Most of the same rows, with a fifth of the answers swapped for other rows'."""
    chance, answers = random.Random(0), {}
    for line in records:
        answers.setdefault(line["id"], []).append(line["answer"])
    return [
        line | {"answer": chance.choice(answers[line["id"]])} if chance.random() < 0.2 else line
        for line in records
        if line["row"] % 11
    ]


def assert_equals_jev_evals(a, b, tolerance):
    ours = compare_runs(outcomes_of(a), outcomes_of(b), tolerance)
    theirs = jev_eval.compare(a, b, tolerance).questions
    assert list(ours) == [other.qid for other in theirs]
    fields = "paired unpaired reworded accuracy ece agreement both_right both_wrong fixes breaks"
    for other in theirs:
        for field in fields.split():
            assert getattr(ours[other.qid], field) == pytest.approx(getattr(other, field)), field


@pytest.mark.parametrize("name", RUNS)
def test_a_comparison_equals_jev_evals(name):
    assert_equals_jev_evals(records_of(name), rival_of(records_of(name)), 0)


def test_a_comparison_with_a_tolerance_equals_jev_evals():
    assert_equals_jev_evals(generated(1), generated(2, start=50, worse=0.1), 1)


def test_mcnemar_matches_a_case_worked_by_hand():
    assert mcnemar(9, 1) == mcnemar(1, 9) == pytest.approx(2 * (1 + 10) / 1024)
    assert mcnemar(0, 0) == mcnemar(4, 4) == 1
    assert mcnemar(560, 480) == pytest.approx(binomtest(560, 1040).pvalue)


def test_the_range_of_a_difference_holds_a_known_truth_about_95_times_in_100():
    draws = np.random.default_rng(0).multinomial(200, [0.08, 0.03, 0.89], 2000)
    ranges = [difference_range(fixes, breaks, 200) for fixes, breaks, _ in draws]
    assert 0.935 <= np.mean([low <= 0.05 <= high for low, high in ranges]) <= 0.965


@pytest.mark.parametrize(("right", "verdict"), [(56, "better"), (55, "noise"), (45, "noise"), (44, "worse")])
def test_six_changes_one_way_are_the_fewest_that_are_more_than_noise(right, verdict):
    assert compare_runs(team_run((0.9, 50, 50)), team_run((0.9, right, 100 - right)))["team"].verdict == verdict


def test_a_repeat_counts_flips_and_rows_that_cross_the_gate():
    def run(*answers):
        lines = [{"choice": choice, "confidence": confidence} for choice, confidence in answers]
        return outcomes_of([record(row, "team", answer, "tech") for row, answer in enumerate(lines)])

    a = run(("tech", 0.9), ("tech", 0.8), ("sales", 0.5), ("sales", 0.4))
    b = run(("tech", 0.9), ("sales", 0.7), ("tech", 0.6), ("sales", 0.4))
    result = compare_runs(a, b, target=0.95)["team"]
    assert [(gate.cut, gate.coverage) for gate in result.gates] == [(0.8, 0.5), (0.9, 0.25)]
    assert (result.flips, result.crossings, result.flips_past_gate) == (2, 1, 1)


def test_reordered_options_agree_by_name_and_count_as_a_rewording():
    turned = TEAM | {"criteria": dict(reversed(TEAM["criteria"].items()))}
    answer = {"choice": "sales", "confidence": 1}
    a, b = (outcomes_of([record(0, "team", answer, "sales", question=question)]) for question in (TEAM, turned))
    result = compare_runs(a, b)["team"]
    assert (result.agreement, result.reworded) == (1, True)
    assert not compare_runs(a, replace(b, source=replace(b.source, as_sent=False)))["team"].reworded


def test_signed_and_unsigned_hashes_pair():
    run = team_run((0.9, 50, 50))
    assert compare_runs(run, replace(run, state=run.state.astype(np.int64)))["team"].paired == 100


def test_a_question_that_only_one_run_asks_is_unpaired():
    run = outcomes_of(records_of("generated"))
    result = compare_runs(team_run((0.9, 5, 0)), run)["mood"]
    assert (result.verdict, result.unpaired) == ("unpaired", run.gated("mood").sample.rows)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("spec", ["length", "meta.source", "meta.domain", "meta.channel"])
def test_slices_equal_jev_evals(name, spec):
    records = records_of(name)
    run, field = outcomes_of(records), meta_field(spec)
    meta = {line["row"]: line["meta"] for line in records}
    values = (meta[row].get(field) for row in run.position)
    slicing = by_values("unknown" if value is None else value for value in values) if field else by_length(run)
    ours = {(qid, part.slice): part for qid in run.columns for part in slice_question(run, qid, slicing)}
    theirs = jev_eval.slice_report(records, spec)
    assert sorted(ours) == [(other.qid, other.slice) for other in theirs]
    for other in theirs:
        part = ours[other.qid, other.slice]
        assert (part.n, part.accuracy, part.ece) == pytest.approx((other.n, other.accuracy, other.ece))


def test_a_length_belongs_to_the_slice_that_starts_at_it():
    slicing = by_length(replace(team_run((0.9, 5, 0)), chars=np.array([-1, 499, 500, 2000, 8000])))
    names = [slicing.names[code] for code in slicing.codes]
    assert names == ["unknown", "<500 chars", "500-2k chars", "2k-8k chars", "8k+ chars"]


def test_only_the_largest_slices_are_kept_and_small_ones_are_marked():
    slicing = by_values([*range(100), *["b"] * 199, *["a"] * 200])
    parts = slice_question(team_run((0.9, 499, 0)), "team", slicing, most=2)
    assert [(part.slice, part.small) for part in parts] == [("a", False), ("b", True)]


@pytest.mark.parametrize("spec", ["source", "meta.", ""])
def test_an_unknown_way_to_slice_is_refused(spec):
    with pytest.raises(InputError, match=r"use length or meta\.<field>"):
        meta_field(spec)
