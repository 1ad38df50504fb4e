"""The running rule and the traffic alert: how often they are wrong, and how soon they are right."""

import argparse
from itertools import product

import numpy as np

from benchmarks.tables import print_table, print_targets
from jevboard.evals import traffic
from jevboard.evals.contract import FileGate
from jevboard.evals.running import Batch, level_for, weigh_one
from jevboard.evals.traffic import Expected, Window

FLOOR, WEEKLY, WEEKS = 0.95, 100, 52
MOST_LABELS = {0.05: 320, 0.10: 115, 0.20: 45}
MOST_FALSE = 0.05
STARTS = {"after half a year at the floor": WEEKLY * WEEKS // 2, "from the first label": 0}
# The published rows, the true coverage, and the looks in a year.
STEADY = [(200, 0.3, 365), (400, 0.6, 365), (400, 0.6, 8760), (5000, 0.9, 8760)]


def first_alarm(random: np.random.Generator, accuracy: float, labels: int, steady: int = 0) -> float:
    """The labels until the alarm, after `steady` others at the floor. Each row is a batch, so the path has them all."""
    rows = Batch({"gate": "0"}), Batch({"gate": "1"})
    wrong = random.random(steady + labels) > np.repeat([FLOOR, accuracy], [steady, labels])
    weight = weigh_one("gate", FLOOR, level_for(1), [rows[each] for each in wrong.tolist()])
    alarms = np.flatnonzero(np.array(weight.path) >= weight.level)
    return float(alarms[0] + 1 - steady) if len(alarms) else np.inf


def first_shift(random: np.random.Generator, rows: int, coverage: float, looks: int, fall: float = 0.0) -> float:
    """The decisions until an alert. The gate's coverage was measured on a sample of the same traffic."""
    covered = int(random.binomial(rows, coverage))
    figures = {"n": rows, "target": None, "rows": rows, "covered": covered, "handled": covered / rows}
    gate = FileGate(
        "gate", "choice", ["gate"], 0.8, 0.95, coverage, counted=True, provisional=False, certified=None, **figures
    )
    expected = Expected.of([gate])
    unanswered = random.binomial(traffic.WINDOW, 0.02, looks)
    acted = random.binomial(traffic.WINDOW - unanswered, coverage * (1 - fall))
    windows = [Window(traffic.WINDOW, *pair) for pair in zip(acted.tolist(), unanswered.tolist(), strict=True)]
    for look, window in enumerate(windows, 1):
        kept = windows[max(0, look - traffic.KEPT_WINDOWS) : look]
        if not traffic.is_usual(window, expected) and traffic.shifts(kept, look, expected):
            return look * traffic.WINDOW
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials, random = range(parser.parse_args().trials), np.random.default_rng(0)
    false = np.isfinite([first_alarm(random, FLOOR, WEEKLY * WEEKS) for _ in trials]).mean()
    targets = [("A false alarm within a year, at the floor: at most 5%", f"{false:.1%}", false <= MOST_FALSE)]
    for (when, steady), (fall, most) in product(STARTS.items(), MOST_LABELS.items()):
        waits = [first_alarm(random, FLOOR - fall, 2 * most, steady) for _ in trials]
        labels = np.median([wait for wait in waits if wait > 0])  # the others were false alarms
        what = f"Median labels to catch {fall * 100:g} points, {when}: at most {most}"
        targets.append((what, f"{labels:g}", labels <= most))
    lines, worst = [], 0.0
    for rows, coverage, looks in STEADY:
        years = trials[: len(trials) // (1 if looks < 1000 else 5)]
        false = np.isfinite([first_shift(random, rows, coverage, looks) for _ in years]).mean()
        caught = np.median([first_shift(random, rows, coverage, 200, 0.25) for _ in trials[:100]])
        lines.append(
            [f"{rows:,}", f"{coverage:.0%}", f"{looks:,}", f"{len(years):,}", f"{false:.1%}", f"{caught:,.0f}"]
        )
        worst = max(worst, false)
    print_table(
        [
            "Published rows",
            "Coverage",
            "Looks a year",
            "Years",
            "With a false alert",
            "Decisions to catch a fall of a quarter",
        ],
        lines,
    )
    print_targets([*targets, ("Steady traffic alerts in at most 5% of years", f"{worst:.1%}", worst <= MOST_FALSE)])


if __name__ == "__main__":
    main()
