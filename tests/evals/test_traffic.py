import numpy as np
import pytest

from benchmarks.traffic import first_alert
from jevboard.evals import silence
from jevboard.evals.contract import gates_in
from jevboard.evals.traffic import Window, look_at, tracked_shares

GATE = {"type": "choice", "threshold": 0.8, "accuracy": 0.95, "coverage": 0.75, "n": 400}
SHARES = tracked_shares(gates_in({"questions": {"team": GATE}}), {"team": {"a": 5000, "b": 4800, "c": 200}})
DAY = 86_400


def mixed(a, b, c):
    return Window(a + b + c, (a + b + c) * 3 // 4, answers={"team": {"a": a, "b": b, "c": c}})


@pytest.mark.parametrize(
    ("window", "said"),
    [
        (Window(500, 375), ""),
        (Window(500, 330), ""),  # down by over a tenth, but the published rows allow it
        (Window(50_000, 34_000), ""),  # beyond chance, but not by a tenth
        (Window(500, 300), "60.0% of the last 500 decisions passed the gate, against 75.0%"),
        (Window(500, 450), "90.0% of the last 500 decisions passed the gate, against 75.0%"),
        (Window(500, 375, 60), ""),
        (Window(500, 375, 50, lost=50), "Of the last 550 decisions, 50 had no usable answer and 50 were lost"),
        (Window(500, 300, 0, 100), "100 of the last 500 calls asked another wording"),
        (mixed(29_500, 19_500, 1000), ""),  # 9 points
        (mixed(325, 165, 10), "65.0% of the last 500 answers to team were a, against 50.0%"),
        (mixed(24_000, 23_100, 2900), ""),  # under threefold
        (mixed(235, 225, 40), "8.0% of the last 500 answers to team were c, against 2.0%"),
        (mixed(2550, 2440, 10), "0.2% of the last 5,000 answers to team were c"),
    ],
)
def test_what_counts_as_a_shift(window, said):
    found = look_at([window], 1, SHARES, {}).reasons
    assert [each[: len(said)] for each in found[:1]] == [said] * bool(said)


def test_a_small_shift_adds_up_over_windows_and_takes_as_many_to_end():
    windows = [Window(500, 330)] * 8
    reasons, shifted = look_at(windows, 8, SHARES, {})
    assert ("last 4,000" in reasons[0], shifted) == (True, {"coverage": 8})
    assert look_at([*windows, Window(500, 375)], 9, SHARES, shifted) == ([], shifted)
    assert look_at(windows + [Window(500, 375)] * 5, 13, SHARES, shifted) == ([], {})


def test_older_windows_raise_nothing_while_the_newest_is_as_usual():
    assert look_at([Window(500, 0), Window(500, 375)], 2, SHARES, {}) == ([], {})


@pytest.mark.slow
def test_steady_traffic_seldom_raises_an_alert():
    random = np.random.default_rng(0)
    assert np.isfinite([first_alert(random, 200, 0.5, 4, 40) for _ in range(300)]).mean() <= 0.05


@pytest.mark.parametrize(
    ("days", "silent_after"),
    [([5], 6), ([0, 0.25, 0.5], 1.5), ([0, 7, 14], 35), ([0, 2, 1], 5), ([0, 40, 40.1], 41.1)],
    ids=["one", "busy", "weekly", "a late decision splits the silence", "a silence of long ago"],
)
def test_when_traffic_counts_as_stopped(days, silent_after):
    spells = []
    for day in days:
        spells = silence.spells_with(spells, [day * DAY])
    assert silence.silent_after(spells) == pytest.approx(silent_after * DAY)
