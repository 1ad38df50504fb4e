"""The running rule: how often it is wrong, and how soon it is right."""

import argparse
from itertools import product

import numpy as np

from benchmarks.tables import print_targets
from jevboard.evals.running import Batch, level_for, weigh_one

FLOOR, WEEKLY, WEEKS = 0.95, 100, 52
MOST_LABELS = {0.05: 320, 0.10: 115, 0.20: 45}
MOST_FALSE = 0.05
STARTS = {"after half a year at the floor": WEEKLY * WEEKS // 2, "from the first label": 0}


def first_alarm(random: np.random.Generator, accuracy: float, labels: int, steady: int = 0) -> float:
    """The labels until the alarm, after `steady` others at the floor. Each row is a batch, so the path has them all."""
    rows = Batch({"gate": "0"}), Batch({"gate": "1"})
    wrong = random.random(steady + labels) > np.repeat([FLOOR, accuracy], [steady, labels])
    weight = weigh_one("gate", FLOOR, level_for(1), [rows[each] for each in wrong.tolist()])
    alarms = np.flatnonzero(np.array(weight.path) >= weight.level)
    return float(alarms[0] + 1 - steady) if len(alarms) else np.inf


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
    print_targets(targets)


if __name__ == "__main__":
    main()
