import numpy as np
import pytest

from jevboard.evals import drift
from jevboard.evals.contract import gates_in
from jevboard.evals.running import Batch, floor_of, labels_to_catch, weigh_one
from tests.evals.runs import published, team_run

ROWS = team_run((1.0, 294, 6), (0.5, 50, 50))
FILE = published(ROWS, target_accuracy=0.9, certify=0.95, guard="none")


def weigh(*marks, floor=0.95):
    return weigh_one("team", floor, 20, [Batch({"team": each}) for each in marks])


def test_two_rows_by_hand():
    # Wrong and then right, at a floor of a half: the falls give error rates of 0.525, 0.55, 0.6 and 0.75.
    sums = [(rate / 0.5 + 1) * (1 - rate) / 0.5 / 5200 for rate in (0.525, 0.55, 0.6, 0.75)]
    assert weigh("10", floor=0.5).evidence == pytest.approx(np.mean(sums))


def test_batching_changes_nothing_but_the_path():
    marks = "".join(np.random.default_rng(0).choice(["0", "1"], 300, p=[0.9, 0.1]))
    whole, parts = weigh(marks), weigh(marks[:7], "", marks[7:])
    assert (whole.evidence, whole.rows, len(parts.path)) == (parts.evidence, 300, 3)


def test_it_stays_drifted_until_the_evidence_is_under_one_and_says_when_the_fall_began():
    steady, bad = ("0" * 49 + "1") * 2, "0001" * 10
    fallen, wavering = weigh(steady + "11", bad, bad, "1" * 50), weigh(steady, bad, "1" * 50, "0" * 50)

    assert (fallen.drifted, fallen.since, fallen.evidence) == (True, 1, 80)
    assert (wavering.drifted, 1 < wavering.evidence < 20) == (True, True)
    assert not weigh(steady, bad, "1" * 50, "0" * 150).drifted


def test_the_floor_is_the_promise_or_else_the_low_end_of_the_range():
    [certified], [estimated] = gates_in(FILE), gates_in(published(ROWS, target_accuracy=0.9, guard="none"))
    assert (floor_of(certified), floor_of(estimated)) == (0.9, pytest.approx(0.9571, abs=1e-4))


def test_a_bigger_fall_is_caught_sooner():
    assert 300 > labels_to_catch(0.95, 0.1, 20, 5200) > 2 * labels_to_catch(0.95, 0.2, 20, 5200) > 50


def test_a_state_counts_once_and_never_one_that_was_picked_on():
    later = team_run((1.0, 500, 0))
    assert drift.new_rows(FILE, later, ROWS.state).tolist() == list(range(400, 500))
    assert len(drift.new_rows(FILE, ROWS, None)) == 0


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
