"""Picking one gate from scored answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jevboard.compat.goals import goal_of
from jevboard.compat.metrics import Point, point_of
from jevboard.compat.scored import Scored, sample_of
from jevboard.errors import InputError
from jevboard.evals.curves import Curve
from jevboard.evals.goals import Goal
from jevboard.evals.guards import pick_on

Picker = Callable[[Sequence[Scored]], Point | None]


@dataclass(frozen=True)
class GoalPicker:
    """A Picker that says what it aims at, so that a guard can resample it in bulk."""

    goal: Goal

    def __call__(self, items: Sequence[Scored]) -> Point | None:
        curve = Curve(sample_of(items))
        gate = pick_on(curve, self.goal.pick(self.goal.target_accuracy))
        if gate is None:
            return None
        point = point_of(curve.point(gate))
        if curve.sample.kind == "noul":
            return point
        lowest = float(curve.sample.confidence[curve.tie_of == gate].min())
        return Point(lowest, point.coverage, point.accuracy, point.covered)


def picker(
    target_accuracy: float | None = None, max_escalation: float | None = None, *, certify: float | None = None
) -> GoalPicker:
    """Make the `pick` that `recommend_all` takes, for one goal. `certify` is a confidence level, such as 0.95."""
    if (target_accuracy is None) is (max_escalation is None):
        raise InputError("Give exactly one of target_accuracy and max_escalation.")
    return GoalPicker(goal_of(target_accuracy=target_accuracy, max_escalation=max_escalation, certify=certify))


def recommend_threshold(
    items: Sequence[Scored], *, target_accuracy: float | None = None, max_escalation: float | None = None
) -> Point | None:
    """Pick the loosest gate that reaches an accuracy, or the strictest within an escalation budget.

    If no gate does, return None.

    Its figures come from the rows that it was picked on, which flatters it: `recommend_all` guards against that.
    """
    return picker(target_accuracy, max_escalation)(items)
