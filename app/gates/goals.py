"""From one goal to a neighbouring one."""

from typing import Any

from jevboard.evals.goals import Goal
from jevboard.evals.questions import Lists, Questions
from jevboard.evals.recommend import Gate, unmeasured_gates

USUAL_LEVEL = 0.95


def changed(goal: Goal, **changes: object) -> Goal:
    return Goal.model_validate(goal.stated() | changes)


def with_threshold(goal: Goal, gate: Gate, threshold: float | None) -> Goal:
    """One gate set by hand, or with None picked again. No other gate changes."""
    others = {name: each for name, each in goal.thresholds.items() if name != gate.name}
    return changed(goal, thresholds=others if threshold is None else others | {gate.name: threshold})


def with_target(goal: Goal, gate: Gate, target: float, questions: Questions) -> Goal:
    """Another target for one gate. The Nouls share a yes precision, and a run's only question has the common one."""
    goal = with_threshold(goal, gate, None)
    if gate.type == "yes":
        precisions = sorted({*goal.yes_precision} - {gate.target} | {target}, reverse=True)
        return fitted(changed(goal, yes_precision=precisions), questions)
    if len(questions) == 1:
        return changed(goal, target_accuracy=target, max_escalation=None, targets={})
    others = {name: each for name, each in goal.targets.items() if name != gate.name}
    return changed(goal, targets=others if target == goal.target_accuracy else others | {gate.name: target})


def with_listed(goal: Goal, more: Lists) -> dict[str, list[Any]]:
    """The goal's own list of answers that always escalate, and these."""
    lists = goal.escalate if isinstance(goal.escalate, dict) else {}
    return lists | {qid: [*lists.get(qid, ()), *names] for qid, names in more.items()}


def fitted(goal: Goal, questions: Questions) -> Goal:
    """Without the thresholds of gates that the goal no longer has."""
    names = {gate.name for gate in unmeasured_gates(questions, goal)}
    return changed(goal, thresholds={name: each for name, each in goal.thresholds.items() if name in names})


def counterpart(goal: Goal, gate: Gate) -> Goal | None:
    """The certified goal for a plain one, and the other way round. A maximum escalation has none."""
    if gate.target is None or gate.by_hand or goal.max_escalation is not None:
        return None
    return changed(goal, certify=None if goal.certify else USUAL_LEVEL)
