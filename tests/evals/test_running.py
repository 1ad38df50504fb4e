from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevboard.evals import drift
from jevboard.evals.contract import gates_in
from jevboard.evals.evidence import first_seen, floor_of, mark_rows, marks_text
from jevboard.evals.running import FALLS, labels_to_catch, levels_for, weigh_gate
from tests.evals.batches import batch
from tests.evals.runs import generated, outcomes_of, published, team_run

ROWS = team_run((1.0, 294, 6), (0.5, 50, 50))
FILE = published(ROWS, target_accuracy=0.9, certify=0.95, guard="none")
STEADY, BAD = ("0" * 49 + "1") * 2, "0001" * 10


def weigh(*marks, floor=0.95):
    return weigh_gate("team", floor, 20, [batch(each, day) for day, each in enumerate(marks)])


def test_two_batches_by_hand():
    # At a floor of a half, the falls give these error rates. The first batch has a wrong row and an escalated one.
    rates = np.array([0.525, 0.55, 0.6, 0.75])
    first = (1 / 3 + 2 / 3 * 2 / 5200) * rates / 0.5
    second = (first + 2 / 3 * 1 / 5200) * (1 - rates) / 0.5
    assert weigh("1-", "0", floor=0.5).path == pytest.approx([first.mean(), second.mean()])


@given(st.lists(st.text("0001-", min_size=1, max_size=80), min_size=1, max_size=5))
def test_it_gives_what_the_rule_gives_row_by_row(batches):
    sums = [1 / 3] * 4
    for marks in batches:
        sums = [each + 2 / 3 * len(marks) / 5200 for each in sums]
        for mark in marks.replace("-", ""):
            factors = [(0.05 + fall) / 0.05 if mark == "1" else (0.95 - fall) / 0.95 for fall in FALLS]
            sums = [min(each * factor, 80) for each, factor in zip(sums, factors, strict=True)]
    assert weigh(*batches).evidence == pytest.approx(np.mean(sums))


def test_it_stays_drifted_until_the_evidence_is_under_one_and_says_when_it_began_and_ended():
    fallen, wavering = weigh(STEADY + "11", BAD, BAD, "1" * 50), weigh(STEADY, BAD, "1" * 50, "0" * 50)
    over = weigh(STEADY, BAD, "1" * 50, "0" * 150)

    assert (fallen.drifted, fallen.since, fallen.evidence) == (True, 1, pytest.approx(80))
    assert (wavering.drifted, 1 < wavering.evidence < 20) == (True, True)
    # From the ceiling, 20 × (0.925 / 0.95)^n + 20 × (0.9 / 0.95)^n is first under 1 at n = 114.
    assert (over.drifted, over.recovered) == (False, (3, 114))


def test_rows_from_before_a_fall_cannot_end_it():
    good = batch("0" * 400, 6)
    mostly_backfilled = replace(good, at=np.r_[batch("0" * 350, 1).at, good.at[:50]])
    assert not weigh_gate("team", 0.95, 20, [batch("1" * 20, 5), good]).drifted
    assert weigh_gate("team", 0.95, 20, [batch("1" * 20, 5), mostly_backfilled]).drifted


def test_only_the_gates_that_are_judged_share_the_budget():
    file = published(outcomes_of(generated(0, 1500)), target_accuracy=0.85, guard="none")
    assert levels_for(file, {"_row"}) == {"_row": 20}
    assert levels_for(file, {"_row", "team", "mood"}) == {"_row": 25, "team": 200, "mood": 200}


def test_the_floor_is_the_promise_or_else_the_low_end_of_the_range():
    [certified], [estimated] = gates_in(FILE), gates_in(published(ROWS, target_accuracy=0.9, guard="none"))
    assert (floor_of(certified), floor_of(estimated)) == (0.9, pytest.approx(0.9571, abs=1e-4))


def test_a_bigger_fall_is_caught_sooner():
    assert 100 > labels_to_catch(0.95, 0.1, 100, 5200) > 2 * labels_to_catch(0.95, 0.2, 100, 5200) > 30


def test_a_row_is_covered_by_its_confidence_unless_the_service_says_what_it_did():
    rows, [gate] = team_run((1.0, 1, 1), (0.5, 1, 1), (None, 2, 0)), gates_in(FILE)
    acted = np.array([False, True, True, False, True, False])
    assert (marks_text(mark_rows(FILE, rows, gate)), marks_text(mark_rows(FILE, rows, gate, acted))) == (
        "01----",
        "-10-1-",
    )


def test_a_state_counts_once_and_never_one_that_was_picked_on():
    later = team_run((1.0, 500, 0))
    assert np.flatnonzero(first_seen(later, [ROWS.state])).tolist() == list(range(400, 500))
    assert (drift.can_be_evidence(FILE, later), drift.can_be_evidence(FILE, ROWS)) == (True, False)


@pytest.mark.parametrize(
    ("groups", "status", "gate"),
    [
        ([(1.0, 72, 3), (0.5, 25, 0)], "ok", "holds"),
        ([(1.0, 50, 25), (0.5, 25, 0)], "failed", "drifted"),
        ([*[(1.0, 11, 3)] * 4, (0.5, 18, 0)], "inconclusive", "watch"),
        ([(1.0, 20, 0), (0.5, 7, 0)], "inconclusive", "too few rows"),
        ([(1.0, 60, 0), (None, 9, 0)], "ok", "holds"),  # over a tenth unanswered, but within chance
        ([(1.0, 60, 0), (None, 30, 0)], "failed", "holds"),
    ],
)
def test_a_check_by_the_running_rule(groups, status, gate):
    result = drift.check(FILE, team_run(*groups, start=1000), "running")
    assert (result.status, result.gates[0].status, result.gates[0].alarm) == (status, gate, 20)
