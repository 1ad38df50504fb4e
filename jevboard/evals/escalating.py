"""Picking gates that take a run's rows: under a goal's promises, and without the options that always escalate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Mask, shuffled, totals
from jevboard.evals.curves import Curve
from jevboard.evals.goals import Goal, require_known
from jevboard.evals.house_rule import cases
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.promises import check_names, outside_gates, row_gate
from jevboard.evals.questions import COMPOSITE, Lists, Questions, gated_ids, label_name, label_names
from jevboard.evals.recommend import Gate, recommend, recommend_one, require_gates
from jevboard.evals.samples import Evidence, Sample

CHOOSING_SHARE = 1 / 3
_UNSURE_SHARE = 0.2  # any gate escalates the least confident rows, so their errors say nothing against an option
_WEAK_FACTOR = 2  # times the errors that the target allows


def gates_for(outcomes: Outcomes, goal: Goal, evidence: Evidence | None = None) -> list[Gate]:
    """Recommend gates as `recommend` does, under the goal's promises and `escalate`. Pass `evidence` if it is at hand.

    Under promises, the first gate is the one that a row follows. It replaces the composite and its questions' gates.
    """
    evidence = evidence or outcomes.evidence()
    check_names(outcomes, goal)
    if not (ids := goal.deciding(outcomes.source.questions)):
        return _each_gate(outcomes, goal, evidence)
    lists, picking = lists_for(outcomes, goal)
    if idle := [qid for qid in lists if qid not in ids and goal.escalate != "auto"]:
        raise InputError(f"{idle[0]!r} has answers that always escalate, so add it to the questions that decide.")
    row = row_gate(outcomes, picking, goal, {qid: lists[qid] for qid in ids if lists.get(qid)})

    replaced, promised = (COMPOSITE, *ids), [each.name for each in row.groups or [row]]
    others = {
        part: {name: each for name, each in getattr(goal, part).items() if name not in (*replaced, *promised)}
        for part in ("thresholds", "min_thresholds", "targets")
    }
    plain = recommend(evidence, goal.without_promises().model_copy(update=others))
    kept = [gate for gate in plain if gate.name not in replaced]
    require_gates(goal, [*(row.groups or [row]), *kept])
    require_known("The goal has an accuracy for", goal.targets, [gate.name for gate in (row, *kept)], "its gates")
    return [replace(row, outside=list(outside_gates(outcomes, row, plain, goal))), *kept]


def _each_gate(outcomes: Outcomes, goal: Goal, evidence: Evidence) -> list[Gate]:
    if not goal.escalate:
        return recommend(evidence, goal)
    questions = outcomes.source.questions
    lists, picking = lists_for(outcomes, goal)
    own = {qid: {qid: names} for qid, names in lists.items()}
    if COMPOSITE in outcomes.gate_names and (shared := {q: lists[q] for q in gated_ids(questions) if q in lists}):
        own[COMPOSITE] = shared
    # A threshold that was set by hand for the other rows promises nothing to a reader that escalates none.
    by_hand = {name: threshold for name, threshold in goal.thresholds.items() if name not in own}
    plain = recommend(evidence, goal.model_copy(update={"thresholds": by_hand}))
    return [
        _picked(outcomes, picking, evidence.gates[gate.name], goal, gate, own[gate.name]) if gate.name in own else gate
        for gate in plain
    ]


def lists_for(outcomes: Outcomes, goal: Goal) -> tuple[Lists, Outcomes]:
    """Return the goal's lists, and the rows that are left to pick gates on.

    `auto` gives each Choice and Score a list.
    """
    if goal.escalate != "auto":
        return spelled(outcomes.source.questions, goal.escalate or {}), outcomes
    choosing = _choosing(outcomes, goal.seed)
    lists = {}
    for qid in gated_ids(outcomes.source.questions):
        column = outcomes.columns[qid]
        weak = weak_options(column.take(choosing), goal.target_of(qid) or 1.0, goal.tolerance)
        found = {*weak, *_escalated_live(outcomes, column)}
        lists[qid] = [name for name in column.options if name in found]
    return lists, outcomes.take(~choosing)


def spelled(questions: Questions, given: Mapping[str, list[Any]]) -> Lists:
    """Return the names of the given answers, in the question's order. An answer that it lacks raises InputError."""
    require_known("The goal always escalates answers to", given, questions, "the run's questions")
    lists = {}
    for qid, answers in given.items():
        names, wanted = label_names(questions[qid]), list(map(label_name, answers))
        require_known("The goal always escalates", wanted, names, f"the answers to {qid}")
        if wanted:
            lists[qid] = [name for name in names if name in wanted]
    return lists


def offered(questions: Questions, given: Mapping[str, list[Any]]) -> Lists:
    """Return the names of those answers that the questions have, as when a list is carried to another wording."""
    known = {qid: label_names(question) for qid, question in questions.items()}
    kept = {qid: [name for name in map(label_name, given[qid]) if name in known.get(qid, ())] for qid in given}
    return {qid: names for qid, names in kept.items() if names}


def weak_options(column: Column, target: float, tolerance: int = 0) -> list[str]:
    """Find the options whose confident answers are wrong more than twice as often as the target allows."""
    column = column.take(column.scored)
    if not len(column.gold):
        return []
    column = column.take(column.confidence >= np.quantile(column.confidence, _UNSURE_SHARE))
    size = len(column.options)
    given, wrong = (
        np.bincount(column.predicted, minlength=size),
        totals(column.predicted, column.miss > tolerance, size),
    )
    return [column.options[at] for at in np.flatnonzero(wrong > _WEAK_FACTOR * (1 - target) * given + 1e-9)]


def _escalated_live(outcomes: Outcomes, column: Column) -> list[str]:
    """Return the options that an audit left wholly unlabeled, though confident: the live gate always escalates them."""
    if not outcomes.source.acted_only or not column.scored.any():
        return []
    gated = [outcomes.columns[qid] for qid in gated_ids(outcomes.source.questions)]
    confidence = np.minimum.reduce([each.confidence for each in gated])
    confident = column.answered & (confidence >= np.fmin.reduce(confidence[column.scored]))
    return [column.options[at] for at in np.setdiff1d(column.predicted[confident], column.predicted[column.scored])]


def _choosing(outcomes: Outcomes, seed: int) -> Mask:
    """Mark the rows on which the options are chosen. Every row of a state falls on the same side."""
    labeled = np.flatnonzero(cases(outcomes))
    states = outcomes.state[labeled[outcomes.first_of_each_state(labeled)]]
    return np.isin(outcomes.state, states[shuffled(len(states), seed)[: round(len(states) * CHOOSING_SHARE)]])


def _picked(outcomes: Outcomes, picking: Outcomes, whole: Sample, goal: Goal, plain: Gate, lists: Lists) -> Gate:
    """Pick a gate on the `picking` rows whose answers are not listed, and count what it does on all of the rows."""
    sample = picking.gated(plain.name, lists).sample
    sample = replace(sample, unscored=round(whole.unscored * sample.rows / max(whole.rows, 1)))
    gate = recommend_one(plain.question, sample, goal, plain.target)
    gate = replace(gate, plain=plain, escalate={qid: names for qid, names in lists.items() if names})
    if gate.threshold is None:
        aside = "Without the answers that always escalate"
        aside = "With a third of the rows spent on finding weak options" if goal.escalate == "auto" else aside
        said = f"{aside}: {gate.reason[0].lower()}{gate.reason[1:]}" if gate.reason else None
        return replace(gate, reason=said, shortfall=None)
    everything = replace(outcomes.gated(plain.name, lists).sample, unscored=whole.unscored)
    return replace(gate, in_sample=Curve(everything.merged(), goal.tolerance).at(gate.threshold))
