"""The gate that a row follows under a goal's promises: one for each group, within the limits on misses."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Floats, Ints, Mask, every
from jevboard.evals.curves import Point, just_above
from jevboard.evals.goals import Goal, require_known
from jevboard.evals.groups import NO_GROUP, Grouping, field_of, group_gate_name, missed_name, subject_of
from jevboard.evals.intervals import wilson
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.picks import Certified
from jevboard.evals.questions import COMPOSITE, Lists, label_names
from jevboard.evals.recommend import MIN_ROWS, Gate, GateStatus, recommend_one
from jevboard.evals.samples import NEVER, Sample

MOST_VALUES = 500
ALWAYS = "It always escalates."
_LEAST_RESAMPLES = 40  # for each group. The groups share the goal's resamples, so that many take no longer than one.


def check_names(outcomes: Outcomes, goal: Goal) -> None:
    """Raise InputError if a promise names a question, an answer, a field or a group that the run lacks."""
    questions = outcomes.source.questions
    require_known("The goal lets a row be decided by", goal.gated, questions, "the run's questions")
    require_known("The goal limits the misses of", goal.max_missed, questions, "the run's questions")
    for qid, limits in goal.max_missed.items():
        require_known("The goal limits the misses of", limits, label_names(questions[qid]), f"the answers to {qid}")
    if goal.by is None:
        return
    if (field := field_of(goal.by)) is None:
        hint = " A field is written as meta.<field>."
        require_known("The groups go by", [goal.by], questions, "the run's questions", hint)
    grouping = outcomes.grouping(goal.by)
    if field is not None and not grouping.values:
        raise InputError(f"The groups go by {field}, but no row has text, a number, a boolean or a list in that field.")
    if field is not None and _too_many(grouping):
        raise InputError(
            f"{field} has {grouping.values:,} different values in {len(outcomes):,} rows, too many to give each a "
            f"gate. Choose a field that many rows share, such as a language or tier, with at most {MOST_VALUES} values."
        )
    groups = f"the groups of {subject_of(goal.by)}"
    require_known("The goal has an accuracy for the group", goal.group_targets, grouping.names, groups)


def _too_many(grouping: Grouping) -> bool:
    """Say whether a field is more like an id than a category."""
    return grouping.values > min(MOST_VALUES, max(MIN_ROWS, len(grouping.codes) // 2))


def carried(goal: Goal, outcomes: Outcomes) -> dict[str, Any]:
    """Return as much of a goal's promises as other rows, or another wording, have the names for."""
    questions = outcomes.source.questions
    gated = [qid for qid in goal.gated if qid in questions]
    known = {qid: label_names(question) for qid, question in questions.items() if not gated or qid in gated}
    limits = {
        qid: {name: limit for name, limit in own.items() if name in known.get(qid, ())}
        for qid, own in goal.max_missed.items()
    }
    grouping = outcomes.grouping(goal.by) if goal.by else None
    groups = grouping.names if grouping and grouping.values and not (field_of(goal.by) and _too_many(grouping)) else []
    return {
        "gated": gated,
        "by": goal.by if groups else None,
        "group_targets": {name: target for name, target in goal.group_targets.items() if name in groups},
        "max_missed": {qid: own for qid, own in limits.items() if own},
    }


def row_gate(outcomes: Outcomes, picking: Outcomes, goal: Goal, lists: Lists) -> Gate:
    """Pick on the `picking` rows the gate that keeps every promise, and count what it does on all of the rows.

    The limits on misses are settled first, as if one gate served all groups. Each group then takes its loosest gate
    that they allow. A stricter gate misses no more, so the limits hold whatever the groups pick.
    """
    ids = goal.deciding(outcomes.source.questions)
    name = group_gate_name(ids, None, None)
    limits = [
        _limit(picking, ids, lists, goal, (qid, answer), limit)
        for qid, answers in goal.max_missed.items()
        for answer, limit in answers.items()
    ]
    lowest = max((math.inf if each.threshold is None else each.threshold for each in limits), default=0.0)
    if goal.by is None:
        gate = recommend_one(name, picking.row_gated(ids, lists).sample, goal, goal.target_of(name), lowest)
    else:
        gate = _together(
            name, picking.row_gated(ids).sample, _groups(outcomes, picking, ids, lists, goal, lowest), goal
        )
    gate = replace(gate, promise=True, gated=ids, by=goal.by, escalate=lists or None)
    if unkept := next((each for each in limits if not each.usable), None):
        gate = replace(gate, status=unkept.status, reason=unkept.reason, shortfall=None, lacks=None)
    acted = acted_on(outcomes, gate)
    limits = [_counted_limit(outcomes, gate, each, acted) for each in limits]
    return replace(_counted(outcomes, gate, acted, goal.tolerance), limits=limits)


def acted_on(outcomes: Outcomes, gate: Gate) -> Mask:
    """Mark the rows that a gate from `row_gate` acts on."""
    cuts: Floats | float = math.inf if gate.threshold is None else gate.threshold
    if gate.by:
        grouping = outcomes.grouping(gate.by)
        own = {value: each.threshold for each in gate.groups if each.usable for value in each.values}
        cuts = np.array([*(own.get(name, math.inf) for name in grouping.names), math.inf])[grouping.codes]
    return outcomes.confidence(gate.gated, gate.escalate) >= cuts


def _split(outcomes: Outcomes, by: str) -> dict[str, Ints]:
    """Return the index of each group's rows, largest group first."""
    grouping = outcomes.grouping(by)
    order = np.argsort(grouping.codes, kind="stable")
    parts = np.split(order, np.searchsorted(grouping.codes[order], np.arange(len(grouping.names))))[1:]
    return dict(sorted(zip(grouping.names, parts, strict=True), key=lambda part: (-len(part[1]), part[0])))


def _groups(
    outcomes: Outcomes, picking: Outcomes, ids: list[str], lists: Lists, goal: Goal, lowest: float
) -> list[Gate]:
    """Pick each group's gate. Which groups there are depends on their sizes and the goal, and on no row's outcome."""
    assert goal.by
    row = group_gate_name(ids, None, None)
    common, parts = goal.target_of(row), _split(picking, goal.by)
    present = {value for value, index in _split(outcomes, goal.by).items() if len(index)}
    barred = {*lists.get(goal.by, ()), *goal.gateless}
    samples = {
        value: picking.take(index).row_gated(ids, lists).sample
        for value, index in parts.items()
        if value in present or value in goal.group_targets
    }
    # A group with a target of its own is never pooled, since the pool does not promise that target.
    small = {
        value: lacks
        for value, sample in samples.items()
        if value not in barred and value not in goal.group_targets and (lacks := _lacks(sample, goal, common))
    }
    resamples = max(min(goal.resamples, _LEAST_RESAMPLES), goal.resamples // max(1, len(samples) - len(small)))
    shared = goal.model_copy(update={"resamples": resamples})

    def picked(values: list[str], sample: Sample, target: float | None, pooled: dict[str, int]) -> Gate:
        name = group_gate_name(ids, goal.by, None if pooled else values)
        if barred.issuperset(values):
            gate = Gate(name, sample.kind, row, sample.rows, sample.states, None, GateStatus.REFUSED, ALWAYS)
        else:
            gate = recommend_one(name, sample, shared, target, lowest)
            if not gate.usable and (lacks := _lacks(sample, goal, target)):
                reason = f"Too few rows: it needs {lacks:,} more, even if none is wrong."
                gate = replace(gate, status=GateStatus.REFUSED, reason=reason, lacks=lacks)
            gate = replace(gate, lacks=(gate.shortfall and gate.shortfall.more_labels) or gate.lacks)
        return replace(gate, question=row, values=values, pooled=pooled)

    gates = [
        picked([value], sample, goal.group_targets.get(value, common), {})
        for value, sample in samples.items()
        if value not in small
    ]
    if small:
        pool = picking.take(np.sort(np.concatenate([parts[value] for value in small])))
        gates.append(picked(list(small), pool.row_gated(ids, lists).sample, common, small))
    return gates


def _lacks(sample: Sample, goal: Goal, target: float | None) -> int:
    """Count the further rows without which a sample could not get a gate, even with no error."""
    pick, states = goal.pick(target), int((sample.first & (sample.confidence != NEVER)).sum())
    return max(0, max(MIN_ROWS, pick.fewest if isinstance(pick, Certified) and pick.target < 1 else 0) - states)


def _together(name: str, sample: Sample, groups: list[Gate], goal: Goal) -> Gate:
    """Sum up the groups as one gate, whose threshold is the loosest of theirs."""
    gate = Gate(name, sample.kind, name, sample.rows, sample.states, goal.target_of(name), GateStatus.OK, groups=groups)
    if not (usable := [each for each in groups if each.usable]):
        why = next((f" {each.name}: {each.reason}" for each in groups if each.reason != ALWAYS), "")
        return gate.unreachable(f"No group has a gate.{why}")
    covered = [each.in_sample.covered for each in usable if each.in_sample]
    return replace(
        gate,
        threshold=min(each.threshold or 0.0 for each in usable),
        accuracy=float(np.average([each.accuracy or 0.0 for each in usable], weights=covered)),
        coverage=sum(covered) / sample.all_rows,
        certified=goal.certify if all(each.certified for each in usable) else None,
    )


def _counted(outcomes: Outcomes, gate: Gate, acted: Mask, tolerance: int) -> Gate:
    """Count what a gate and each of its groups do on all rows, of which some may not have been picked on."""

    def counted(each: Gate, rows: Outcomes, acts: Mask) -> Gate:
        if each.threshold is None:
            return each
        gated = rows.row_gated(gate.gated)
        covered = acts[gated.index]
        counts = gated.sample.all_rows, int(covered.sum()), int((covered & gated.sample.correct(tolerance)).sum())
        return replace(each, in_sample=Point.of(each.threshold, each.threshold, *counts))

    parts = _split(outcomes, gate.by) if gate.by else {}
    indexes = (np.concatenate([parts[value] for value in each.values]) for each in gate.groups)
    groups = [counted(each, outcomes.take(at), acted[at]) for each, at in zip(gate.groups, indexes, strict=True)]
    ungrouped = 0
    if gate.by:
        ungrouped = int((outcomes.answered(gate.gated) & (outcomes.grouping(gate.by).codes == NO_GROUP)).sum())
    return replace(counted(gate, outcomes, acted), groups=groups, ungrouped=ungrouped)


def _truly(outcomes: Outcomes, ids: list[str], missed: tuple[str, str]) -> tuple[Ints, Mask]:
    """Find the states that truly have an answer, and mark those that were given another.

    A row that was not asked every gated question says nothing of what the gate would do, and is left out.
    """
    column = outcomes.columns[missed[0]]
    option, columns = column.options.index(missed[1]), (outcomes.columns[qid] for qid in ids)
    asked = every(each.labeled_and_asked | outcomes.source.unlabeled for each in columns)
    index = np.flatnonzero((column.gold == option) & asked)
    index = index[outcomes.first_of_each_state(index)]
    return index, column.predicted[index] != option


def _limit(rows: Outcomes, ids: list[str], lists: Lists, goal: Goal, missed: tuple[str, str], limit: float) -> Gate:
    """Find the loosest threshold that keeps a limit on misses: just above the first miss that is one too many."""
    index, wrong = _truly(rows, ids, missed)
    n, confidence = len(index), rows.confidence(ids, lists)
    if goal.by:
        confidence[rows.grouping(goal.by).among(goal.gateless)] = NEVER
    gate = Gate(missed_name(*missed), "missed", missed[0], n, n, round(1 - limit, 12), GateStatus.OK, missed=missed)
    wanted = f"A limit of {limit * 100:g}% on misses of {missed[1]}"
    needed = math.ceil(math.log(1 - goal.certify) / math.log(1 - limit) if goal.certify else 1 / limit - 1e-9)
    if n < needed:
        reason = f"{wanted} needs {needed:,} rows that truly are {missed[1]}, and there are {n:,}."
        return replace(gate, status=GateStatus.REFUSED, reason=reason, lacks=needed - n)
    misses, allowed = np.sort(confidence[index[wrong]])[::-1], allowed_misses(n, limit, goal.certify)
    lowest = max(0.0, just_above(float(misses[allowed]))) if allowed < len(misses) else 0.0
    if lowest > confidence.max():
        reason = (
            f"{wanted} allows {allowed:,} in {n:,} such rows, and even the strictest gate handles "
            f"{int((misses > misses[allowed] - 1e-12).sum()):,} as something else."
        )
        return gate.unreachable(reason)
    return replace(gate, threshold=lowest, certified=goal.certify)


def allowed_misses(rows: int, limit: float, level: float | None) -> int:
    """Return the most misses among so many rows with which a limit is certified, or with no `level` is met.

    >>> [allowed_misses(rows, 0.02, 0.95) for rows in (148, 149, 236)], allowed_misses(150, 0.02, None)
    ([-1, 0, 1], 3)
    """
    most = math.floor(rows * limit + 1e-9)
    if level is None:
        return most
    from scipy.special import bdtr  # a third of a second to import

    return int((bdtr(np.arange(most + 1), rows, limit) <= 1 - level).sum()) - 1


def _counted_limit(outcomes: Outcomes, row: Gate, limit: Gate, acted: Mask) -> Gate:
    """Count the misses of the whole policy, and give the limit the policy's loosest threshold."""
    if not limit.usable or not limit.missed:
        return limit
    index, wrong = _truly(outcomes, row.gated, limit.missed)
    n, caught = len(index), len(index) - int((wrong & acted[index]).sum())
    states = int(outcomes.first_of_each_state(np.flatnonzero(outcomes.columns[limit.question].labeled)).sum())
    threshold = round(limit.threshold or 0.0, 10) if row.threshold is None else row.threshold
    point = Point.of(threshold, threshold, states, n, caught)
    return replace(
        limit,
        threshold=threshold,
        n=n,
        states=n,
        accuracy=caught / n,
        accuracy_range=wilson(caught, n),
        coverage=point.coverage,
        in_sample=point,
        scored_on=states,
        scored_covered=n,
    )


def outside_gates(outcomes: Outcomes, row: Gate, plain: list[Gate], goal: Goal) -> Iterator[Gate]:
    """Make the plain gates that `row` replaces as strict as its strictest group, for readers that ignore the policy."""
    if not row.usable:
        return
    strictest = max(each.threshold or 0.0 for each in [row, *row.groups])
    usable = {gate.name: gate for gate in plain if gate.usable}
    for name in (name for name in outcomes.gate_names if name in (COMPOSITE, *row.gated)):
        if name in usable and (usable[name].threshold or 0.0) >= strictest:
            yield usable[name]
        elif name in usable or set(outcomes.questions_of(name)) <= set(row.gated):
            by_hand = goal.model_copy(update={"thresholds": {name: strictest}})
            yield replace(recommend_one(name, outcomes.gated(name).sample, by_hand, None), by_hand=False)
