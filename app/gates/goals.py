"""From one goal to a neighbouring one."""

import math

from jevboard.evals.curves import Curve
from jevboard.evals.goals import Goal
from jevboard.evals.questions import COMPOSITE, Questions
from jevboard.evals.recommend import Gate

USUAL_LEVEL = 0.95


def changed(goal: Goal, **changes: object) -> Goal:
    return Goal.model_validate(goal.stated() | changes)


def with_target(goal: Goal, gate: Gate, target: float, questions: Questions) -> Goal:
    """Another target for one gate. The composite's is the common one, as is that of a run's only question."""
    if gate.type == "yes":
        return changed(goal, yes_precision=sorted({*goal.yes_precision} - {gate.target} | {target}, reverse=True))
    if gate.name != COMPOSITE and len(questions) > 1:
        return changed(goal, targets=goal.targets | {gate.name: target})
    kept = {qid: own for qid, own in goal.targets.items() if qid != gate.name and own != target}
    return changed(goal, target_accuracy=target, max_escalation=None, targets=kept)


def counterpart(goal: Goal, gate: Gate) -> Goal | None:
    """The certified goal for a plain one, and the other way round. A maximum escalation has none."""
    if gate.target is None or goal.max_escalation is not None:
        return None
    return changed(goal, certify=None if goal.certify else USUAL_LEVEL)


def goal_for(goal: Goal, gate: Gate, curve: Curve, index: int, questions: Questions) -> Goal | None:
    """The goal nearest to `goal` that picks exactly gate `index` of the curve. Other questions keep their targets.

    It is not certified, and has no holdout, which would pick on other rows. No target picks a gate that a looser one
    matches in accuracy, but a maximum escalation does; a yes cut-point of that kind has no goal.
    """
    plain = changed(goal, certify=None, **({"guard": "bootstrap"} if goal.guard == "holdout" else {}))
    pinned = {qid: target for qid in questions if qid != gate.name and (target := goal.target_of(qid))}
    covered, right = curve.cumulative
    accuracy = right / covered
    if (rival := float(accuracy[index + 1 :].max(initial=0.0))) < accuracy[index]:
        plain = changed(plain, targets=pinned) if gate.name == COMPOSITE else plain
        return with_target(plain, gate, _shortest(float(accuracy[index]), rival), questions)
    if gate.type == "yes":
        return None
    coverage, stricter = covered[index] / covered[-1], covered[index - 1] / covered[-1] if index else 0.0
    escalation = round(1 - _shortest(float(coverage), float(stricter) + 1e-10), 12)
    return changed(plain, target_accuracy=None, max_escalation=escalation, targets=pinned)


def better_gate(curve: Curve, index: int) -> int | None:
    """The loosest gate that handles more rows than this one and is at least as accurate."""
    covered, right = curve.cumulative
    accuracy = right / covered
    loosest = int((accuracy >= accuracy[index]).nonzero()[0][-1])
    return loosest if loosest > index else None


def _shortest(most: float, above: float) -> float:
    """`most` rounded down to as few decimals as keep it over `above`."""
    for decimals in range(2, 13):
        rounded: float = round(math.floor(round(most * 10**decimals, 3)) / 10**decimals, decimals)
        if above < rounded <= most:
            return rounded
    return most
