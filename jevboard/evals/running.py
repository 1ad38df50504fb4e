"""The running alarm: evidence that a gate has fallen under its floor, added up over every labeled row.

It is the Shiryaev-Roberts procedure, which is an e-detector (Shin, Ramdas and Rinaldo, 2023). A stake of 1 is placed
over a year's labels, and an alarm takes 20 times that. So while every gate is at or above its floor, the chance of any
false alarm in those labels is at most 5%.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jevboard.evals.applying import leading_first
from jevboard.evals.arrays import Floats, Ints, Mask
from jevboard.evals.contract import Document, gates_in
from jevboard.evals.evidence import LEAST_LABELS, WRONG, Batch, floor_of, promised_gates

FALLS = (0.025, 0.05, 0.10, 0.25)
USUAL_CHECKS = 52  # in a year
ALONE = 20  # the alarm level of a leading gate that is judged alone
_WITH_OTHERS, _OTHERS = 25, 100  # four parts of the 5% for the leading gates, and one for all the rest
_FIRST_STAKE = 1 / 3  # a gate is likeliest to be wrong from its first day
_CEILING = 4  # times the level, so that a gate can recover
_TRIALS, _LONGEST, _AT_ONCE = 300, 20_000, 500


@dataclass(frozen=True)
class Alarm:
    """The evidence against one gate, on `rows` covered rows in all.

    `path` has its value after each batch, but for a batch that raised the alarm, where it has the peak. A gate that has
    `drifted` stays so until newer rows bring the evidence under 1. `since` indexes the batch in which its fall most
    likely began. `recovered` is the batch, and the row in it, after which the last fall was over.
    """

    floor: float
    level: float
    evidence: float
    rows: int
    drifted: bool
    since: int | None
    recovered: tuple[int, int] | None
    path: list[float]


def levels_for(document: Document, judged: set[str]) -> dict[str, float]:
    """Give the alarm level of each of the `judged` gates that has a floor to fall from.

    Groups share the leading gate's part of the budget for false alarms, and a limit on misses is among the others.
    Gates that no batch can judge take no part of it.
    """
    watched = [gate.name for gate in gates_in(document) if gate.name in judged and min(FALLS) < floor_of(gate) < 1]
    leading = {gate.name for gate in promised_gates(document) if not gate.missed}.intersection(watched)
    others = len(watched) - len(leading)
    for_leading = len(leading) * (_WITH_OTHERS if others else ALONE)
    return {name: float(for_leading if name in leading else _OTHERS * others) for name in watched}


def weigh(document: Document, batches: Sequence[Batch]) -> dict[str, Alarm]:
    """Add up the evidence against each gate, the leading ones first. `batches` are in the order of their rows."""
    levels = levels_for(document, {name for batch in batches for name in batch.marks})
    return {
        gate.name: weigh_gate(gate.name, floor_of(gate), levels[gate.name], batches)
        for gate in leading_first(gates_in(document))
        if gate.name in levels
    }


def weigh_gate(name: str, floor: float, level: float, batches: Sequence[Batch]) -> Alarm:
    """Add up the evidence that one gate is under its floor, batch by batch.

    >>> wrong_row = Batch(np.zeros(1, int), {"team": np.array([WRONG])}, np.ones(1, bool))
    >>> round(weigh_gate("team", 0.95, 20, [wrong_row]).evidence, 3)  # a third of the mean of 1.5, 2, 3 and 6
    1.042
    """
    steps = _steps(floor)
    sums, rows, path = np.zeros(steps.shape[1]), 0, []
    tallies: list[Ints] = []  # of each batch's right and wrong rows
    failed_until = since = recovered = None
    for index, batch in enumerate(batches):
        usable = batch.counted & batch.covered(name)
        if failed_until is not None:
            usable &= batch.at >= failed_until
        wrong = batch.marks[name][usable] == WRONG if name in batch.marks else np.zeros(0, np.bool_)
        tallies.append(np.bincount(wrong, minlength=2))
        if name in batch.marks and batch.counted.any():
            sums = sums + _stake(int(batch.counted.sum()), batch.labels_a_year, first=not sums.any())
        if not len(wrong):
            path.append(float(sums.mean()))
            continue
        after_each = _sums_after(sums, steps[wrong.astype(np.intp)], level)
        means, sums, rows = after_each.mean(axis=1), after_each[-1], rows + len(wrong)
        low, high = np.flatnonzero(means < 1), np.flatnonzero(means >= level)
        if failed_until is not None and len(low):
            failed_until, since, recovered = None, None, (index, int(np.flatnonzero(usable)[low[0]]) + 1)
        raised = failed_until is None and _ends_high(low, high)
        if raised:
            failed_until, since = int(batch.at[usable].max()), _likeliest_start(tallies, steps)
        path.append(float(means.max() if raised else means[-1]))
    return Alarm(floor, level, float(sums.mean()), rows, failed_until is not None, since, recovered, path)


def labels_to_catch(
    floor: float, fall: float, size: int, labels_a_year: int, seed: int = 0, *, level: float = ALONE
) -> float:
    """Simulate the median number of labels until the alarm, for a new gate that is `fall` under its floor.

    The labels are of acted rows, in audits of `size`. The result is infinite where it would take over 20,000.
    """
    steps, random = _steps(floor), np.random.default_rng(seed)
    sums, caught, labels = np.zeros((_TRIALS, steps.shape[1])), np.zeros(_TRIALS, np.bool_), 0
    while labels < _LONGEST:
        if labels % size == 0:
            sums = sums + _stake(size, labels_a_year, first=labels == 0)
        wrong: Mask = random.random((min(size - labels % size, _AT_ONCE), _TRIALS)) < 1 - floor + fall
        after_each = _sums_after(sums, steps[wrong.astype(np.intp)], level)
        by_then = np.logical_or.accumulate(after_each.mean(axis=2) >= level) | caught
        if len(half := np.flatnonzero(by_then.sum(axis=1) * 2 >= _TRIALS)):
            return labels + int(half[0]) + 1
        sums, caught, labels = after_each[-1], by_then[-1], labels + len(wrong)
    return math.inf


def _stake(labels: int, labels_a_year: int, *, first: bool) -> float:
    return (1 - _FIRST_STAKE) * labels / max(labels_a_year, LEAST_LABELS, labels) + _FIRST_STAKE * first


def _steps(floor: float) -> Floats:
    """Give the logarithm of what a right row (line 0) and a wrong row (line 1) multiply each fall's sum by."""
    allowed = 1 - floor
    worse = np.array([allowed + fall for fall in FALLS if allowed + fall < 1])
    return np.log([(1 - worse) / floor, worse / allowed])


def _sums_after(start: Floats, steps: Floats, level: float) -> Floats:
    """Apply R ← min(R × factor, ceiling) for each row at once. In logarithms, that is a sum less its overshoot."""
    walk = np.cumsum(steps, axis=0)
    room = math.log(_CEILING * level) - np.maximum.accumulate(walk, axis=0)
    # The lower limit keeps a long good stretch from rounding a sum to zero.
    sums: Floats = np.exp(np.maximum(walk + np.minimum(np.log(start), room), -700))
    return sums


def _ends_high(low: Ints, high: Ints) -> bool:
    """Say whether the evidence reached the level, and has not been under 1 since."""
    return bool(len(high) and (not len(low) or high[-1] > low[-1]))


def _likeliest_start(tallies: list[Ints], steps: Floats) -> int:
    """Find the batch from which the rows up to now speak most for any of the falls."""
    from_each = np.cumsum(tallies[::-1], axis=0)
    return len(tallies) - 1 - int((from_each @ steps).max(axis=1).argmax())
