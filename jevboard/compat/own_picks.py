"""The guards for a caller's own Picker, which has to be called on the rows of every resample."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jevboard.compat.metrics import Point, applied
from jevboard.compat.pickers import Picker
from jevboard.compat.scored import Scored
from jevboard.evals import curves
from jevboard.evals.arrays import shuffled
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import MIN_ROWS, SOLID_ROWS, Gate, GateStatus
from jevboard.evals.samples import Sample


def guarded(name: str, items: Sequence[Scored], sample: Sample, pick: Picker, goal: Goal) -> Gate:
    """Recommend a gate as `recommend_one` does, but with the caller's picker. Only the guard of `goal` is read."""
    gate = Gate(name, sample.kind, name, sample.rows, sample.states, None, GateStatus.REFUSED)
    if gate.states < MIN_ROWS:
        return gate
    point = pick(items)
    if point is None:
        return replace(gate, status=GateStatus.UNREACHABLE)
    tested = list(range(len(items)))
    if goal.guard == "bootstrap":
        gate = _bootstrap(replace(gate, threshold=point.threshold), items, sample, pick, goal)
    else:
        if goal.guard == "holdout":
            order, size = shuffled(len(items), goal.seed).tolist(), max(1, round(len(items) * goal.holdout))
            tested, rest = order[:size], order[size:]
            point = pick([items[index] for index in rest])
        if point and (unseen := applied([items[index] for index in tested], point.threshold)).covered:
            gate = replace(gate, threshold=point.threshold, accuracy=unseen.accuracy, coverage=unseen.coverage)
    if gate.threshold is None or gate.accuracy is None:
        return replace(gate, status=GateStatus.UNSTABLE, threshold=None)

    covered = sample.confidence >= gate.threshold
    counts = int(covered.sum()), int(sample.correct()[covered].sum())
    answered = sample.rows / sample.all_rows
    return replace(
        gate,
        coverage=(gate.coverage or 0.0) * answered,
        status=GateStatus.OK if gate.states >= SOLID_ROWS else GateStatus.PROVISIONAL,
        in_sample=curves.Point.of(gate.threshold, gate.threshold, sample.all_rows, *counts),
        scored_on=round(int(sample.first[tested].sum()) / answered),
        scored_covered=int((sample.first & covered)[tested].sum()),
    )


def _bootstrap(gate: Gate, items: Sequence[Scored], sample: Sample, pick: Picker, goal: Goal) -> Gate:
    chance, size, right = random.Random(goal.seed), len(items), sample.correct()
    picks: list[Point] = []
    accuracies, coverages = [], []
    for _ in range(goal.resamples):
        bag = [chance.randrange(size) for _ in range(size)]
        if point := pick([items[index] for index in bag]):
            picks.append(point)
            unseen = np.bincount(bag, minlength=size) == 0
            covered = unseen & (sample.confidence >= point.threshold)
            if covered.any():
                accuracies.append(right[covered].mean())
                coverages.append(covered.sum() / unseen.sum())
    if not accuracies:
        return gate
    return replace(
        gate,
        accuracy=float(np.mean(accuracies)),
        coverage=float(np.mean(coverages)),
        accuracy_range=_central_95(accuracies),
        threshold_range=_central_95([point.threshold for point in picks]),
        misses=goal.resamples - len(picks),
    )


def _central_95(values: list[float]) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975], method="nearest")
    return float(low), float(high)
