"""The running alarm: evidence that a gate has fallen under its floor, added up over every labeled row.

It is the Shiryaev-Roberts procedure, which is an e-detector (Shin, Ramdas and Rinaldo, 2023). While every gate is at or
above its floor, the chance of any false alarm in a year's labels is at most 5%, however they are batched.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jevboard.evals.contract import FileGate

FALLS = (0.025, 0.05, 0.10, 0.25)
LEAST_LABELS = 5200  # a year
USUAL_CHECKS = 52  # a year
_ODDS = 20  # against a false alarm, for each gate
_CEILING = 4  # times the level, so that a gate can recover
_TRIALS, _LONGEST = 300, 20_000


@dataclass(frozen=True)
class Batch:
    """One check's new rows. For each gate, `wrong` has a 1 or a 0 for each row that it covered, in the order drawn."""

    wrong: Mapping[str, str]
    labels_a_year: int = LEAST_LABELS


@dataclass(frozen=True)
class Weight:
    """The evidence against one gate, on `rows` covered rows in all. `path` has its value after each batch.

    For the batch that raised the alarm, the path has the highest that it reached.

    A gate that has `drifted` stays so until the evidence is under 1. `since` indexes the batch in which its fall most
    likely began.
    """

    floor: float
    level: float
    evidence: float
    rows: int
    drifted: bool
    since: int | None
    path: list[float] = field(default_factory=list)


def floor_of(gate: FileGate) -> float:
    """What a gate is held to: its promise, or else the low end of its published range."""
    return gate.target if gate.certified and gate.target else gate.accuracy_range[0]


def watched(gates: Iterable[FileGate]) -> dict[str, float]:
    """By name, the floors of the gates that have one to fall from."""
    return {gate.name: floor for gate in gates if min(FALLS) < (floor := floor_of(gate)) < 1}


def level_for(gates: int) -> float:
    return float(_ODDS * gates)


def weigh(gates: Iterable[FileGate], batches: Sequence[Batch]) -> dict[str, Weight]:
    floors = watched(gates)
    level = level_for(len(floors))
    return {name: weigh_one(name, floor, level, batches) for name, floor in floors.items()}


def weigh_one(name: str, floor: float, level: float, batches: Sequence[Batch]) -> Weight:
    """
    >>> weight = weigh_one("team", 0.95, 20, [Batch({"team": "1"})])
    >>> round(weight.evidence * 5200, 3)  # the mean of 1.5, 2, 3 and 6
    3.125
    """
    factors, ceiling = _factors(floor), _CEILING * level
    sums, rows, drifted, since = [0.0] * len(factors["1"]), 0, False, None
    path = []
    for index, batch in enumerate(batches):
        stake, outcomes = 1 / max(batch.labels_a_year, LEAST_LABELS), batch.wrong.get(name, "")
        peak = 0.0
        for outcome in outcomes:
            sums = [
                min((total + stake) * factor, ceiling) for total, factor in zip(sums, factors[outcome], strict=True)
            ]
            evidence = sum(sums) / len(sums)
            drifted = evidence >= (1 if drifted else level)
            since, peak = since if drifted else None, max(peak, evidence)
        path.append(peak if drifted and since is None else sum(sums) / len(sums))
        if drifted and since is None:
            since = _likeliest_start([each.wrong.get(name, "") for each in batches[: index + 1]], factors)
        rows += len(outcomes)
    return Weight(floor, level, sum(sums) / len(sums), rows, drifted, since, path)


def _likeliest_start(batches: list[str], factors: dict[str, list[float]]) -> int:
    """The batch from which the rows up to now speak most for any of the falls."""
    counts = np.array([[marks.count(outcome) for outcome in factors] for marks in reversed(batches)]).cumsum(axis=0)
    return len(batches) - 1 - int((counts @ np.log(list(factors.values()))).max(axis=1).argmax())


def labels_to_catch(floor: float, fall: float, level: float, labels_a_year: int, seed: int = 0) -> float:
    """The median number of covered rows until the alarm, for a gate that is `fall` under its floor."""
    factors, random = _factors(floor), np.random.default_rng(seed)
    wrong, right, stake = np.array(factors["1"]), np.array(factors["0"]), 1 / max(labels_a_year, LEAST_LABELS)
    sums, caught = np.zeros((_TRIALS, len(wrong))), np.zeros(_TRIALS, np.bool_)
    for rows in range(1, _LONGEST):
        missed = random.random((_TRIALS, 1)) < 1 - floor + fall
        sums = np.minimum((sums + stake) * np.where(missed, wrong, right), _CEILING * level)
        caught |= sums.mean(axis=1) >= level
        if caught.sum() * 2 >= _TRIALS:
            return rows
    return math.inf


def _factors(floor: float) -> dict[str, list[float]]:
    """What a wrong row and a right one multiply each fall's sum by."""
    allowed = 1 - floor
    worse = [allowed + fall for fall in FALLS if allowed + fall < 1]
    return {"1": [rate / allowed for rate in worse], "0": [(1 - rate) / floor for rate in worse]}
