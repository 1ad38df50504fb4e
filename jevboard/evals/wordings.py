"""Choosing among wordings: the figures that they are ranked by, and the rows that are kept out of the choice."""

from dataclasses import dataclass

import numpy as np

from jevboard.evals import guards
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.intervals import Share
from jevboard.evals.outcomes import Outcomes


@dataclass(frozen=True)
class Standing:
    """`threshold` is the loosest that reaches the target on these very rows. Where none does, nothing is covered."""

    accuracy: Share
    coverage: Share
    threshold: float | None


def standing_under(outcomes: Outcomes, name: str, goal: Goal) -> Standing:
    """Return the standing of the gate that a goal picks, under its `certify`, `escalate` and promises."""
    if goal.certify or goal.escalate or goal.has_promises:
        gate = next(gate for gate in gates_for(outcomes, goal) if gate.name == name)
        sample, point = outcomes.row_gated(gate.gated or outcomes.questions_of(name)).sample, gate.in_sample
    else:
        sample = outcomes.gated(name).sample
        point = guards.loosest_reaching(sample, goal.target_of(name) or 1.0, goal.tolerance)
    accuracy = Share.of(int(sample.correct(goal.tolerance).sum()), sample.rows)
    return Standing(accuracy, Share.of(point.covered if point else 0, sample.all_rows), point.cut if point else None)


def sealed(states: Ints, share: float, salt: int) -> Mask:
    """Mark the state hashes that are sealed. Only the state counts, so repeats of a row fall on the same side.

    Seals are stored as their share and salt, so this must never change. The mixing is SplitMix64's.

    >>> sealed(np.arange(8), 0.5, 1).astype(int).tolist()
    [1, 1, 1, 0, 0, 0, 1, 0]
    """
    mixed = unsigned(states) ^ np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    chosen: Mask = (mixed >> np.uint64(11)) < share * 2**53
    return chosen
