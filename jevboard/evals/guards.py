"""Honesty guards: scoring a pick on rows that it never saw."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask, shuffled, totals
from jevboard.evals.curves import Curve, Point
from jevboard.evals.intervals import Range, wilson
from jevboard.evals.picks import Pick, TargetAccuracy, pick_one
from jevboard.evals.samples import Sample

# A row is drawn k times with the Poisson(1) probability; the last entry takes the tail.
_DRAWS = np.arange(12)
_DRAW_ODDS = np.array([math.exp(-1) / math.factorial(times) for times in _DRAWS])
_MOST_TIES = 600  # resamples choose among this many gates at most, which bounds time for unrounded confidences
_BATCH = 250  # resamples held in memory at once
_REMEMBERED = 256  # bootstraps; exploring, previewing and publishing a goal all ask for the same ones


@dataclass(frozen=True)
class Estimate:
    """What a gate buys, by one guard's account.

    `states` and `states_covered` count, once each, the states it was scored on and those that the gate covers.
    `misses` counts the resamples in which no gate met the goal.
    """

    gate: int
    accuracy: float
    coverage: float
    accuracy_range: Range
    states: int
    states_covered: int
    threshold_range: Range | None = None
    misses: int = 0


class _OutOfBag(NamedTuple):
    """What the resamples show. `candidates` is the central 95% of their picks."""

    accuracy: float
    coverage: float
    accuracy_range: Range
    candidates: Range
    misses: int


def pick_on(curve: Curve, pick: Pick, which: Mask | None = None) -> int | None:
    """Pick a gate on `which` entries of the curve's sample, or on all."""
    if pick.each_state_once:
        which = curve.sample.first if which is None else which & curve.sample.first
    return pick_one(pick, curve.values, *curve.tally(which))


def loosest_reaching(sample: Sample, target: float, tolerance: int = 0) -> Point | None:
    """Measure the loosest gate that reaches a target on these very rows, with no guard. It is None if none does."""
    curve = Curve(sample.merged(), tolerance)
    gate = pick_on(curve, TargetAccuracy(target))
    return None if gate is None else curve.point(gate)


def score_on(curve: Curve, gate: int, which: Mask | None = None) -> Estimate | None:
    """Score a gate on `which` entries. The result is None where it covers none of them."""
    rows, right = curve.tally(which)
    covered, hits = int(rows[: gate + 1].sum()), int(right[: gate + 1].sum())
    if covered == 0:
        return None
    states, _ = curve.tally(curve.sample.first if which is None else which & curve.sample.first)
    states_covered = int(states[: gate + 1].sum())
    # Repeats add no evidence, so the range is as wide as the number of states makes it.
    accuracy_range = wilson(hits / covered * states_covered, states_covered)
    return Estimate(gate, hits / covered, covered / int(rows.sum()), accuracy_range, int(states.sum()), states_covered)


def holdout(curve: Curve, pick: Pick, fraction: float, seed: int) -> Estimate | None:
    """Pick on one part of the rows and score on the rest. The sample must be unmerged, in row order."""
    rows = len(curve.sample.count)
    if rows != curve.sample.rows:
        raise ValueError("a holdout needs the rows in their order, not a merged sample")
    test = np.zeros(rows, np.bool_)
    test[shuffled(rows, seed)[: max(1, round(rows * fraction))]] = True
    gate = pick_on(curve, pick, ~test)
    return None if gate is None else score_on(curve, gate, test)


def bootstrap(curve: Curve, pick: Pick, gate: int, resamples: int, seed: int) -> Estimate | None:
    """Score `gate`, the pick on all rows, by the mean out-of-bag result of picking again on each resample.

    Rows with the same confidence and outcome are interchangeable, so cells of them are resampled. With Poisson(1)
    weights, one multinomial draw gives a cell's weight in the bag and its rows out of it: the time does not grow with
    the rows.
    """
    ends = _candidates(curve, gate)
    # The axes of a cell: candidate gate, first row of its state, right.
    cell_of = np.searchsorted(ends, curve.tie_of) * 4 + curve.sample.first * 2 + curve.correct
    cells = totals(cell_of, curve.sample.count, len(ends) * 4)
    found = _out_of_bag(tuple(cells.tolist()), tuple(curve.values[ends].tolist()), pick, resamples, seed)
    same_rows = score_on(curve, gate)
    if found is None or same_rows is None:
        return None
    strictest, loosest = (curve.cut(int(ends[int(candidate)])) for candidate in found.candidates)
    scored = replace(same_rows, accuracy=found.accuracy, coverage=found.coverage, accuracy_range=found.accuracy_range)
    return replace(scored, threshold_range=(loosest, strictest), misses=found.misses)


@lru_cache(_REMEMBERED)
def _out_of_bag(
    cells: tuple[int, ...], values: tuple[float, ...], pick: Pick, resamples: int, seed: int
) -> _OutOfBag | None:
    """Resample the cells. The arguments are all that the result depends on, so it is remembered by them."""
    random = np.random.default_rng(abs(seed))
    sizes = [min(_BATCH, resamples - done) for done in range(0, resamples, _BATCH)]
    batches = [_resample(np.array(cells), np.array(values), pick, size, random) for size in sizes]
    picks, accuracy, coverage = (np.concatenate(part) for part in zip(*batches, strict=True))
    if not len(accuracy):
        return None
    means = float(accuracy.mean()), float(coverage.mean())
    return _OutOfBag(*means, _central_95(accuracy), _central_95(picks), resamples - len(picks))


def _candidates(curve: Curve, gate: int) -> Ints:
    """List the gates that a resample may pick: all, or a spread that is dense at the top and around `gate`."""
    if len(curve) <= _MOST_TIES:
        return np.arange(len(curve))
    steps = np.geomspace(1, len(curve), _MOST_TIES // 6).astype(int)
    chosen = np.concatenate([curve.spread(_MOST_TIES // 2), steps - 1, gate + steps - 1, gate - steps])
    return np.unique(chosen.clip(0, len(curve) - 1))


def _resample(
    cells: Ints, values: Floats, pick: Pick, size: int, random: np.random.Generator
) -> tuple[Ints, Floats, Floats]:
    """Return each resample's pick, and the out-of-bag accuracy and coverage of the picks that covered any row."""
    filled = np.flatnonzero(cells)
    drawn = random.multinomial(cells[filled], _DRAW_ODDS, size=(size, len(filled)))
    weight, left_out = np.zeros((2, size, len(cells)), np.int64)
    weight[:, filled] = drawn @ _DRAWS
    left_out[:, filled] = drawn[:, :, 0]

    by_cell = weight.reshape(size, -1, 2, 2)
    bag = by_cell[:, :, 1] if pick.each_state_once else by_cell[:, :, 0] + by_cell[:, :, 1]
    gates = pick(values, bag[:, :, 0] + bag[:, :, 1], bag[:, :, 1])

    picked = np.flatnonzero(gates >= 0)
    unseen = left_out.reshape(size, -1, 4)
    rows = unseen.sum(axis=2).cumsum(axis=1)
    covered = rows[picked, gates[picked]]
    right = (unseen[:, :, 1] + unseen[:, :, 3]).cumsum(axis=1)[picked, gates[picked]]
    scored = covered > 0
    return gates[picked], right[scored] / covered[scored], covered[scored] / rows[picked, -1][scored]


def _central_95(values: Floats | Ints) -> Range:
    # The nearest ranks. `np.quantile` gives the same, after an import that a short command would notice.
    low, high = np.sort(values)[np.rint(np.array([0.025, 0.975]) * (len(values) - 1)).astype(int)]
    return float(low), float(high)
