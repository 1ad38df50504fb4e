"""From one goal to a neighbouring one."""

from app.core.kit.inputs import validate
from jevboard.evals.goals import Goal
from jevboard.evals.groups import group_gate_name, subject_of
from jevboard.evals.questions import COMPOSITE, Lists, Questions, label_name
from jevboard.evals.recommend import Gate, unmeasured_gates

USUAL_LEVEL = 0.95


def changed(goal: Goal, **changes: object) -> Goal:
    return validate(Goal, goal.stated() | changes)


def with_threshold(goal: Goal, gate: Gate, threshold: float | None) -> Goal:
    """Set one gate by hand, or with None let the goal pick it again. No other gate changes."""
    others = {name: each for name, each in goal.thresholds.items() if name != gate.name}
    return changed(goal, thresholds=others if threshold is None else others | {gate.name: threshold})


def with_target(goal: Goal, gate: Gate, target: float, questions: Questions) -> Goal:
    """Give one gate another target. Nouls share a yes precision, and a run's only question has the common target."""
    goal = with_threshold(goal, gate, None)
    if gate.type == "yes":
        precisions = sorted({*goal.yes_precision} - {gate.target} | {target}, reverse=True)
        return fitted(changed(goal, yes_precision=precisions), questions)
    if len(questions) == 1 or not goal.gates_rows:
        return changed(goal, target_accuracy=target, max_escalation=None, targets={})
    others = {name: each for name, each in goal.targets.items() if name != gate.name}
    return changed(goal, targets=others if target == goal.target_accuracy else others | {gate.name: target})


def with_listed(goal: Goal, live: Lists, more: Lists, run_id: int) -> Goal:
    """Add answers from a run's report to those that always escalate, in the goal or in the `live` file.

    The run's rows cannot certify a list that was made from them, so the goal asks for best estimates.
    """
    own = goal.escalate if isinstance(goal.escalate, dict) else live
    lists = {qid: list(map(label_name, answers)) for qid, answers in own.items()}
    longer = lists | {qid: list(dict.fromkeys([*lists.get(qid, ()), *names])) for qid, names in more.items()}
    if longer == lists:
        return goal
    return changed(goal, escalate=longer, listed_from=sorted({*goal.listed_from, run_id}), certify=None)


def fitted(goal: Goal, questions: Questions) -> Goal:
    """Drop what was set for gates that the goal no longer has."""
    gates = unmeasured_gates(questions, goal)
    names = {gate.name for gate in gates if not gate.by}
    groups = (f"{subject_of(goal.by)} = ", group_gate_name([], goal.by, None)) if goal.by else ()
    kept: dict[str, object] = {
        part: {name: each for name, each in getattr(goal, part).items() if name in names or name.startswith(groups)}
        for part in ("thresholds", "min_thresholds")
    }
    if ids := goal.deciding(questions):
        replaced = {COMPOSITE, *ids} - {gates[0].name}
        kept["targets"] = {name: each for name, each in goal.targets.items() if name not in replaced}
    return changed(goal, **kept)


def counterpart(goal: Goal, gate: Gate) -> Goal | None:
    """Return the certified goal for a plain one, and the other way round. A maximum escalation has none."""
    if gate.target is None or gate.by_hand or goal.max_escalation is not None:
        return None
    return changed(goal, certify=None if goal.certify else USUAL_LEVEL)
