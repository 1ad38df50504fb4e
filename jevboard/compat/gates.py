"""Guarded recommendations, and the thresholds.json that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from jevboard.compat.goals import goal_of
from jevboard.compat.metrics import Point, point_of
from jevboard.compat.own_picks import guarded
from jevboard.compat.pickers import GoalPicker, Picker
from jevboard.compat.scored import Scored, Scoring, composite, outcomes_of, sample_of, with_unanswered
from jevboard.errors import InputError
from jevboard.evals.contract import Document, build_document
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal, Guard
from jevboard.evals.questions import COMPOSITE, gated_ids
from jevboard.evals.recommend import Gate, GateStatus, recommend_one
from jevboard.evals.samples import Evidence

DEFAULT_GUARD: Guard = "bootstrap"


@dataclass(frozen=True)
class GuardOptions:
    """How a gate is tested on rows that it was not picked on.

    The bootstrap uses `resamples`, and the holdout `fraction`.
    """

    guard: Guard = DEFAULT_GUARD
    resamples: int = 1000
    fraction: float = 0.3
    seed: int = 0


@dataclass(frozen=True)
class Interval:
    """The bootstrap's 95% ranges and out-of-bag means. `misses` counts resamples in which no gate met the goal."""

    threshold: tuple[float, float]
    accuracy: tuple[float, float]
    oob_accuracy: float
    oob_coverage: float
    resamples: int
    misses: int


@dataclass(frozen=True)
class Recommendation:
    """The gate for one question. `status` is ok, warn (provisional), refused, unreachable or unstable.

    `point` has the guard's figures, and `in_sample` those of the same threshold on all rows.
    """

    qid: str
    kind: str
    n: int
    status: str
    point: Point | None
    interval: Interval | None
    in_sample: Point | None
    _gate: Gate = field(repr=False, compare=False)
    _goal: Goal = field(repr=False, compare=False)

    @property
    def usable(self) -> bool:
        return self.status in ("ok", "warn")

    @property
    def reason(self) -> str | None:
        return self._gate.reason

    @property
    def escalate(self) -> dict[str, list[str]]:
        """Return the answers that this gate never covers, by question."""
        return self._gate.escalate or {}

    @property
    def promises(self) -> "dict[str, Recommendation]":
        """Return, by name, the gate of each group and each limit on misses that this gate is made of."""
        parts = [*self._gate.groups, *self._gate.limits]
        return {each.name: _recommendation(each, each.type, self._goal) for each in parts}

    @property
    def lacks(self) -> int | None:
        """Return about how many more labels a group or a limit on misses needs, if that would help."""
        return self._gate.lacks


@dataclass(frozen=True)
class YesCut:
    """A cut-point on P(yes).

    In `rec`, accuracy is the precision of a yes and coverage is the share flagged. `base_rate` is the share of rows
    whose label is yes.
    """

    qid: str
    target: float
    rec: Recommendation
    base_rate: float

    @property
    def recall(self) -> float:
        return self.rec._gate.recall or 0.0


def recommend_all(
    scoring: Scoring,
    pick: Picker,
    opts: GuardOptions,
    *,
    escalate: Literal["auto"] | dict[str, list[Any]] | None = None,
    gated: Sequence[str] | None = None,
    by: str | None = None,
    group_targets: dict[str, float | None] | None = None,
    max_missed: dict[str, dict[str, float]] | None = None,
) -> list[Recommendation]:
    """Recommend a gate for each question, and one for the whole row if two or more are Choice or Score questions.

    `escalate` names, for a question, answers that always go to a person. "auto" finds them on a third of the rows.
    With `gated`, `by`, `group_targets` or `max_missed`, the first result is the gate that keeps those promises.
    """
    more = {"escalate": escalate, "gated": gated, "by": by, "group_targets": group_targets, "max_missed": max_missed}
    if more := {name: value for name, value in more.items() if value}:
        if not isinstance(pick, GoalPicker):
            raise InputError(f"{next(iter(more))} needs a picker that `picker` made.")
        goal = goal_of(**_with_guard(pick.goal, opts).stated() | more | {"tolerance": scoring.tolerance})
        if goal.has_promises:
            gates = gates_for(outcomes_of(scoring, unanswered=True, by=goal.by), goal)
            return [_recommendation(gate, gate.type, goal) for gate in gates]
        outcomes = outcomes_of(scoring)
        evidence = outcomes.evidence()
        samples = {name: with_unanswered(sample, scoring, name) for name, sample in evidence.gates.items()}
        gates = gates_for(outcomes, goal, replace(evidence, gates=samples))
        return [_recommendation(gate, gate.type, goal) for gate in gates]
    subjects = [(qid, kind, scoring.items.get(qid, [])) for qid, kind in sorted(scoring.kinds.items())]
    if len(gated_ids(scoring.definitions)) > 1:
        subjects.append((COMPOSITE, "composite", composite(scoring)))
    goal = _with_guard(pick.goal if isinstance(pick, GoalPicker) else None, opts)
    recommendations = []
    for name, kind, items in subjects:
        sample = with_unanswered(replace(sample_of(items, scoring.states), kind=kind), scoring, name)
        if isinstance(pick, GoalPicker):
            gate = recommend_one(name, sample, goal, goal.target_accuracy)
        else:
            gate = guarded(name, items, sample, pick, goal)
        recommendations.append(_recommendation(gate, kind, goal))
    return recommendations


def yes_cuts(
    scoring: Scoring, targets: Sequence[float], opts: GuardOptions, *, certify: float | None = None
) -> list[YesCut]:
    """Find the lowest P(yes) that reaches each target precision, for each Noul. The strictest target comes first."""
    if not len(targets):
        return []
    goal = _with_guard(goal_of(yes_precision=list(targets), certify=certify), opts)
    cuts = []
    for qid in sorted(qid for qid, kind in scoring.kinds.items() if kind == "noul"):
        flags = [_flag(item) for item in scoring.items.get(qid, [])]
        sample = with_unanswered(replace(sample_of(flags, scoring.states), kind="yes"), scoring, qid)
        yes_rate = sum(flag.correct for flag in flags) / max(len(flags), 1)
        for target in sorted(set(goal.yes_precision), reverse=True):
            gate = recommend_one(qid, sample, goal, target)
            cuts.append(YesCut(qid, target, _recommendation(gate, "noul", goal), yes_rate))
    return cuts


def thresholds_document(
    recs: Sequence[Recommendation],
    scoring: Scoring,
    opts: GuardOptions,
    yes_at: dict[str, Any] | Sequence[YesCut] | None = None,
    now: datetime | None = None,
) -> Document:
    """Build thresholds.json from the usable recommendations.

    `yes_at` is the result of `yes_cuts`, or a ready `yesAt`.
    """
    cuts = [] if isinstance(yes_at, dict) else [cut.rec for cut in yes_at or []]
    every = [*recs, *cuts]
    stated = {"tolerance": scoring.tolerance, "yes_precision": cuts[0]._goal.yes_precision if cuts else []}
    goal = _with_guard(every[0]._goal if every else None, opts).model_copy(update=stated)
    evidence = Evidence(scoring.source, {}, {}, outcomes_of(scoring).fingerprint)
    if now and now.tzinfo is None:
        now = now.replace(tzinfo=UTC)
    document = build_document(
        evidence,
        goal,
        [_as_it_stands(rec) for rec in every if rec.usable or rec._gate.plain or rec._gate.promise],
        now=now,
    )
    return document | {"yesAt": yes_at} if yes_at and isinstance(yes_at, dict) else document


def _with_guard(goal: Goal | None, opts: GuardOptions) -> Goal:
    """Add the guard to a goal. A caller's own picker states no goal, so the result then holds only the guard."""
    sizes: dict[str, Any] = {"bootstrap": {"resamples": opts.resamples}, "holdout": {"holdout": opts.fraction}}
    guard = {"guard": opts.guard, "seed": opts.seed, **sizes.get(opts.guard, {})}
    goal_of(target_accuracy=1, **guard)
    return (goal or Goal.model_construct()).model_copy(update=guard)


def _flag(item: Scored) -> Scored:
    return replace(item, confidence=item.prob, correct=item.outcome)


def _as_it_stands(rec: Recommendation) -> Gate:
    """Return the gate at the recommendation's point, which the caller may have moved. A moved gate is not certified."""
    gate, point = rec._gate, rec.point
    if point is None or point.threshold == gate.threshold:
        return gate
    if gate.promise:
        raise InputError("A gate that keeps promises cannot be moved. Change its goal instead.")
    moved = replace(gate, certified=None, in_sample=None, scored_covered=round(point.coverage * gate.scored_on))
    return replace(moved, threshold=point.threshold, accuracy=point.accuracy, coverage=point.coverage)


def _recommendation(gate: Gate, kind: str, goal: Goal) -> Recommendation:
    point = interval = None
    if gate.threshold is not None and gate.accuracy is not None and gate.coverage is not None:
        rows = gate.in_sample.n if gate.in_sample else gate.n
        rows = max(1, round(rows * goal.holdout)) if goal.guard == "holdout" else rows
        point = Point(gate.threshold, gate.coverage, gate.accuracy, round(gate.coverage * rows))
        if gate.threshold_range and gate.accuracy_range:
            ranges = gate.threshold_range, gate.accuracy_range
            interval = Interval(*ranges, gate.accuracy, gate.coverage, goal.resamples, gate.misses)
    status = "warn" if gate.status is GateStatus.PROVISIONAL else gate.status.value
    in_sample = point_of(gate.in_sample) if gate.in_sample else None
    return Recommendation(gate.question, kind, gate.n, status, point, interval, in_sample, gate, goal)
