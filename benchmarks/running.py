"""The running alarm and health: how often each is wrong, and how soon each is right.

Jevboard's side runs the product's own functions. The plain rule beside it labels every drawn row, adds 1/L at each
covered one, and is green whenever no alarm has gone.
"""

import argparse
from bisect import bisect_left
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np

from benchmarks.tables import print_table, print_targets
from jevboard.evals.arrays import Floats, Ints, Mask
from jevboard.evals.contract import FileGate
from jevboard.evals.evidence import LEAST_LABELS, NOT_COVERED, RIGHT, WRONG, Batch
from jevboard.evals.health import judge
from jevboard.evals.health_facts import Facts, HealthStatus
from jevboard.evals.proof import microseconds
from jevboard.evals.running import ALONE, FALLS, weigh_gate

AUDIT, WEEKS, STEADY = 100, 52, 1000
START = datetime(2027, 1, 4, tzinfo=UTC)
# Each recorded set's floor, and the coverage of its gate there.
CASES = {"clinc150": (0.95, 0.96), "banking77": (0.90, 0.67), "support-tickets' angry": (0.95, 0.42)}
CAUGHT_FALLS = (0.025, 0.05, 0.10)
FLOOR, TRUTHS = 0.95, (0.985, 0.97, 0.95, 0.94, 0.93)
GATE = FileGate("gate", "choice", ["gate"], 0.8, 0.97, 0.8, 1000, FLOOR, 1000, 800, True, False, 0.95)
_LONGEST = 200 * AUDIT


def audit(random: np.random.Generator, accuracy: float, week: int) -> Batch:
    marks = np.where(random.random(AUDIT) < accuracy, RIGHT, WRONG)
    return Batch(np.full(AUDIT, microseconds(START + timedelta(weeks=week))), {"gate": marks}, np.ones(AUDIT, np.bool_))


def labels_to_alarm(random: np.random.Generator, floor: float, fall: float, steady: int) -> float:
    """Count the labels from a fall to the row that raises the alarm. It is negative after a false alarm."""
    batches = [audit(random, floor, week) for week in range(steady // AUDIT)]
    while len(batches) * AUDIT < _LONGEST:
        batches += [audit(random, floor - fall, len(batches) + week) for week in range(3 + len(batches) // 4)]
        if len(alarms := np.flatnonzero(np.array(weigh_gate("gate", floor, ALONE, batches).path) >= ALONE)):
            *before, last = batches[: alarms[0] + 1]
            return len(before) * AUDIT + _alarm_row(floor, before, last) - steady
    return np.inf


def _alarm_row(floor: float, before: list[Batch], last: Batch) -> int:
    def goes_within(rows: int) -> bool:
        part = replace(last, marks={"gate": np.where(np.arange(AUDIT) < rows, last.marks["gate"], NOT_COVERED)})
        return weigh_gate("gate", floor, ALONE, [*before, part]).drifted

    return bisect_left(range(AUDIT), True, key=goes_within)


def plain_alarms(random: np.random.Generator, floor: float, accuracies: Floats, coverage: float, trials: int) -> Mask:
    """Say for each label and trial whether the plain rule's alarm stands. `accuracies` has the truth at each label."""
    worse = 1 - floor + np.array(FALLS)
    sums, standing = np.zeros((trials, len(worse))), np.zeros((len(accuracies) + 1, trials), np.bool_)
    for label, accuracy in enumerate(accuracies):
        wrong, covered = random.random((trials, 1)) >= accuracy, random.random((trials, 1)) < coverage
        after = (sums + 1 / LEAST_LABELS) * np.where(wrong, worse / (1 - floor), (1 - worse) / floor)
        sums = np.where(covered, np.minimum(after, 4 * ALONE), sums)
        standing[label + 1] = sums.mean(axis=1) >= np.where(standing[label], 1, ALONE)
    return standing[1:]


def median_wait(waits: Floats | Ints) -> float:
    return float(np.median(waits[waits > 0]))


def catching(random: np.random.Generator, trials: int) -> float:
    """Print the labels that each rule needs, and return the geometric mean of their ratios."""
    ours = {
        case: median_wait(np.array([labels_to_alarm(random, *case) for _ in range(trials)]))
        for case in product(dict.fromkeys(floor for floor, _ in CASES.values()), CAUGHT_FALLS, (0, STEADY))
    }
    lines, ratios = [], []
    for (name, (floor, coverage)), fall in product(CASES.items(), CAUGHT_FALLS):
        cells = []
        for steady in (0, STEADY):
            accuracies = np.repeat([floor, floor - fall], [steady, round(6 / fall**2 / coverage / 2)])
            alarms = plain_alarms(random, floor, accuracies, coverage, trials)
            plain = median_wait(np.where(alarms.any(axis=0), alarms.argmax(axis=0) + 1 - steady, np.inf))
            cells.append(f"{plain:,.0f} → {ours[floor, fall, steady]:,.0f}")
            ratios.append(ours[floor, fall, steady] / plain)
        lines.append([f"{name}, floor {floor:g}", f"{coverage:g}", f"{fall * 100:g}", *cells])
    print_table(["Median labels", "Coverage", "Points under", "From its first day", "After 1,000 labels"], lines)
    return float(np.exp(np.log(ratios).mean()))


def statuses(random: np.random.Generator, accuracy: float) -> list[HealthStatus]:
    """Judge a gate after each of a year's weekly audits."""
    batches = [audit(random, accuracy, week) for week in range(WEEKS)]
    ever = np.maximum.accumulate(weigh_gate("gate", FLOOR, ALONE, batches).path) >= ALONE
    found = []
    for week in range(WEEKS):
        so_far, failing = batches[: week + 1], False
        if ever[week]:
            alarm = weigh_gate("gate", FLOOR, ALONE, so_far)
            failing, (place, rows) = alarm.drifted, alarm.recovered or (0, 0)
            so_far = [so_far[place].take(slice(rows, None)), *so_far[place + 1 :]]
        found.append(judge(Facts(START + timedelta(weeks=week), [GATE], so_far[-14:], alarm_open=failing)).status)
    return found


def green_weeks(random: np.random.Generator, years: int) -> dict[float, float]:
    """Print how often each truth is green, and return that share for each."""
    judged = {truth: np.array([statuses(random, truth) for _ in range(years)]) for truth in TRUTHS}
    green = {truth: float((each == HealthStatus.HOLDS).mean()) for truth, each in judged.items()}
    plain = (plain_alarms(random, FLOOR, np.full(AUDIT * WEEKS, truth), 1, years) for truth in TRUTHS)
    red = (np.isin(each, [HealthStatus.LIKELY_BELOW, HealthStatus.FAILING]).mean() for each in judged.values())
    lines = [
        ["Green, where no alarm counts as `holds`", *(f"{1 - each[AUDIT - 1 :: AUDIT].mean():.1%}" for each in plain)],
        ["Green, by Jevboard's rule", *(f"{share:.1%}" for share in green.values())],
        ["`likely below` or `failing`", *(f"{share:.1%}" for share in red)],
    ]
    print_table(["Weeks; the gate is truly", *(f"{truth * 100:g}%" for truth in TRUTHS)], lines)
    return green


def has_false_alarm(random: np.random.Generator) -> bool:
    return max(weigh_gate("gate", FLOOR, ALONE, [audit(random, FLOOR, week) for week in range(WEEKS)]).path) >= ALONE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--years", type=int, default=500, help="of health, for each truth")
    options, random = parser.parse_args(), np.random.default_rng(0)
    ratio, green = catching(random, options.trials), green_weeks(random, options.years)
    false = np.mean([has_false_alarm(random) for _ in range(options.trials)])
    print_targets(
        [
            ("Green weeks, 1 point under the floor: under 1%", f"{green[0.94]:.1%}", green[0.94] < 0.01),
            ("Green weeks, 2 points over: at least 80%", f"{green[0.97]:.1%}", green[0.97] >= 0.8),
            ("Labels to catch a fall, of the plain rule's: at most 0.55", f"{ratio:.2f}", ratio <= 0.55),
            ("Years with a false alarm, exactly at the floor: at most 5%", f"{false:.1%}", false <= 0.05),
        ]
    )


if __name__ == "__main__":
    main()
