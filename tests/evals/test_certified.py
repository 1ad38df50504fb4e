import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevboard.evals.curves import Curve
from jevboard.evals.goals import Goal
from jevboard.evals.guards import pick_on
from jevboard.evals.picks import Certified, TargetAccuracy
from tests.evals.runs import gates_of, outcomes_of, sample_of, team_run, urgent_records

LEVELS = np.arange(1, 51) / 50
DRAWS = 500


def plain_pick(ties, target, level, shares_from):
    """The manual's three steps, one gate at a time. A tie is (confidence, right rows, wrong rows)."""
    stake = (1 - level) / 3
    base = sum(right + wrong for value, right, wrong in ties if value >= shares_from)
    waiting, carried, covered, errors, best = [1, 3, 6], 0, 0, 0, -1
    for gate, (_, right, wrong) in enumerate(ties):
        if right + wrong == 0:
            continue
        covered, errors = covered + right + wrong, errors + wrong
        while waiting and covered * 10 >= waiting[0] * base and target**covered <= stake:
            waiting.pop(0)
            carried += stake
        tail = sum(math.comb(covered, k) * (1 - target) ** k * target ** (covered - k) for k in range(errors + 1))
        if carried and tail <= carried:
            best = gate
        else:
            carried = 0
    return best


@given(st.integers(0, 2**32), st.sampled_from([0.6, 0.8, 0.9, 0.95]), st.sampled_from([0.55, 0.9, 0.95]), st.booleans())
def test_the_vectorised_pick_equals_a_plain_loop(seed, target, level, yes):
    random, values = np.random.default_rng(seed), np.linspace(1, 0, 12)
    rows = random.integers(0, 60, (6, 12)) * (random.random((6, 12)) < 0.8)
    wrong = random.binomial(rows, (1 - target) * random.uniform(0, 1.6, (6, 12)))
    ties = [list(zip(values, (n - e).tolist(), e.tolist(), strict=True)) for n, e in zip(rows, wrong, strict=True)]
    picked = Certified(target, level, 0.5 * yes)(values, rows, rows - wrong)
    assert picked.tolist() == [plain_pick(line, target, level, 0.5 * yes) for line in ties]


def under_target(pick, weights, accuracy, rows, repeats=1):
    """The shares of draws that give a gate, and one that is truly under the target, in a population that is known."""
    random, weights = np.random.default_rng(0), weights / weights.sum()
    picked = under = 0
    for _ in range(DRAWS):
        level = random.choice(len(LEVELS), rows, p=weights)
        right = random.random(rows) < accuracy[level]
        first = np.arange(rows * repeats) < rows
        curve = Curve(sample_of(np.tile(LEVELS[level], repeats), np.tile(right, repeats), first=first))
        if (gate := pick_on(curve, pick)) is not None:
            covered = curve.cut(gate) <= LEVELS
            picked += 1
            under += np.average(accuracy[covered], weights=weights[covered]) < pick.target
    return picked / DRAWS, under / DRAWS


EVEN = np.ones(50)
POPULATIONS = {
    "rising": (EVEN, 0.7 + 0.3 * LEVELS, 400, 1, 0.2),
    "uninformative": (EVEN, np.full(50, 0.895), 400, 1, 0),
    "not monotone": (EVEN, np.select([LEVELS > 0.9, LEVELS > 0.5], [0.85, 0.99], 0.72), 400, 1, 0.3),
    "rare yes": (
        np.where(LEVELS < 0.5, 12.0, 1.0),
        np.where(LEVELS < 0.5, 0.01, 0.4 + 0.6 * LEVELS),
        2000,
        1,
        0.1,
    ),
    "repeated rows": (EVEN, 0.75 + 0.2 * LEVELS, 80, 5, 0),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_a_certified_gate_is_under_target_in_at_most_5_draws_in_100(name):
    *population, least_found = POPULATIONS[name]
    pick = Goal(target_accuracy=0.9, certify=0.95).pick(0.9, yes=name == "rare yes")
    found, under = under_target(pick, *population)
    assert under <= 0.05
    assert found >= least_found
    assert under_target(TargetAccuracy(0.9), *population)[1] > 0.2


def test_80_rows_without_an_error_are_the_fewest_that_certify_95_percent():
    # 0.95 ** 79 is 0.0174, over a third of 0.05, and 0.95 ** 80 is 0.0165.
    statuses = [gates_of(team_run((1.0, n, 0)), target_accuracy=0.95, certify=0.95)["team"].status for n in (79, 80)]
    assert statuses == ["unreachable", "provisional"]


def test_a_yes_cut_point_starts_among_the_likely_yeses():
    run = outcomes_of(urgent_records((0.9, 60, 0), (0.02, 0, 1940)))
    gate = gates_of(run, yes_precision=[0.9], certify=0.95, guard="none")["urgent yes@0.9"]
    assert (gate.threshold, gate.certified, gate.recall) == (0.9, 0.95, 1)


def test_the_shortfall_names_a_target_that_certifies_and_enough_more_labels():
    def certify(target, times=1):
        run = team_run((1.0, round(194 * times), round(6 * times)), (0.5, round(50 * times), round(50 * times)))
        return gates_of(run, target_accuracy=target, certify=0.95, guard="none")["team"]

    gate = certify(0.95)
    best, more = gate.shortfall.best_target, gate.shortfall.more_labels
    assert f"is {best:.1%}. About {more} more labels" in gate.reason
    assert (certify(best).status, certify(best + 0.001).status) == ("ok", "unreachable")
    assert (certify(0.95, 1 + more / 300).status, certify(0.95, 1 + more / 600).status) == ("ok", "unreachable")


@pytest.mark.parametrize(("target", "right"), [(0.95, 180), (1.0, 200)])
def test_more_labels_are_not_promised_for_a_target_out_of_reach(target, right):
    gate = gates_of(team_run((1.0, right, 200 - right)), target_accuracy=target, certify=0.95)["team"]
    assert gate.shortfall.more_labels is None
    assert "unlikely" in gate.reason


def test_repeats_cannot_buy_a_certificate():
    run = team_run((1.0, 300, 0))
    repeated = replace(run, state=run.state[np.arange(300) % 60])
    statuses = [gates_of(each, target_accuracy=0.95, certify=0.95)["team"].status for each in (run, repeated)]
    assert statuses == ["ok", "unreachable"]
