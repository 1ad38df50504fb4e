"""From a run's evidence and a goal to gates, each with what it buys or the reason that there is none."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import StrEnum

from jevboard.evals import guards
from jevboard.evals.curves import Curve, Point
from jevboard.evals.goals import Goal, require_known
from jevboard.evals.groups import group_gate_name
from jevboard.evals.intervals import Range
from jevboard.evals.picks import Certified, MaxEscalation, Pick
from jevboard.evals.questions import COMPOSITE, Lists, Questions, gated_ids
from jevboard.evals.sample_size import Shortfall, shortfall
from jevboard.evals.samples import NEVER, Evidence, Sample

MIN_ROWS = 50
SOLID_ROWS = 200
_THREADS = 4


class GateStatus(StrEnum):
    OK = "ok"
    PROVISIONAL = "provisional"
    REFUSED = "refused"  # too few rows
    UNREACHABLE = "unreachable"  # no threshold meets the goal
    UNSTABLE = "unstable"  # one does on all rows, but none could be scored


@dataclass(frozen=True)
class Gate:
    """One recommendation. For a yes cut-point, `accuracy` is precision and `coverage` is the share flagged.

    `accuracy` and `coverage` are the guard's; `in_sample` is the same threshold on all rows, which flatters it.
    `n` counts scored rows and `states` the different states among them. `scored_on` and `scored_covered` count
    the states that the guard scored the threshold on, and those that it covers. A gate set `by_hand` was not
    picked, so no guard applies: its figures are those on all rows.

    Every coverage is a share of all rows, so `in_sample.n` and `scored_on` also count the rows that went unanswered,
    and those that an audit left unlabeled. `limit` is the highest confidence of such an unlabeled row, if there is one.

    Under a goal's `escalate`, a gate has the answers that it never covers in `escalate`, and in `plain` the gate that
    the goal gives without that.

    Under a goal's promises, the gate that a row follows is the `promise`. It has the questions that decide in `gated`,
    the limits on misses in `limits`, and in `outside` the gates for readers that ignore the policy. With `by`, it sums
    up its `groups`, and `ungrouped` rows are in none. A group has its `values`; the pool of small ones has in `pooled`
    the labels that each lacks for a gate of its own. `lacks` is about how many more labels a group or a limit needs.
    A limit's `n` rows truly have the answer in `missed`, and its `accuracy` is the share of them not missed.
    """

    name: str
    type: str
    question: str
    n: int
    states: int
    target: float | None
    status: GateStatus
    reason: str | None = None
    threshold: float | None = None
    accuracy: float | None = None
    coverage: float | None = None
    recall: float | None = None
    certified: float | None = None
    accuracy_range: Range | None = None
    threshold_range: Range | None = None
    in_sample: Point | None = None
    scored_on: int = 0
    scored_covered: int = 0
    misses: int = 0
    shortfall: Shortfall | None = None
    by_hand: bool = False
    limit: float | None = None
    escalate: Lists | None = None
    plain: "Gate | None" = None
    promise: bool = False
    gated: list[str] = field(default_factory=list)
    by: str | None = None
    groups: "list[Gate]" = field(default_factory=list)
    limits: "list[Gate]" = field(default_factory=list)
    outside: "list[Gate]" = field(default_factory=list)
    ungrouped: int = 0
    values: list[str] = field(default_factory=list)
    pooled: dict[str, int] = field(default_factory=dict)
    missed: tuple[str, str] | None = None
    lacks: int | None = None

    def unreachable(self, reason: str) -> "Gate":
        return replace(self, status=GateStatus.UNREACHABLE, reason=reason)

    @property
    def usable(self) -> bool:
        return self.status in (GateStatus.OK, GateStatus.PROVISIONAL)

    @property
    def parts(self) -> "list[Gate]":
        """The gates that a file records for this one: its groups or else itself, and then its limits on misses."""
        return [*(self.groups or [self]), *self.limits]

    @property
    def handled(self) -> float | None:
        """The share of all rows that this very threshold covers. `coverage` is the mean over the guard's picks."""
        return self.in_sample.coverage if self.in_sample else None


def yes_name(question: str, target: float) -> str:
    return f"{question} yes@{float(target)}"


def unmeasured_gates(questions: Questions, goal: Goal) -> list[Gate]:
    """List the names, types and targets of a goal's gates, without the work of picking them."""
    kinds = {qid: questions[qid]["type"] for qid in sorted(questions)}
    nouls = [qid for qid, kind in kinds.items() if kind == "noul"]
    kinds |= {COMPOSITE: "composite"} if len(gated_ids(questions)) > 1 else {}
    named = [(name, kind, name, goal.target_of(name)) for name, kind in kinds.items() if goal.gates_rows]
    precisions = sorted(set(goal.yes_precision), reverse=True)
    named += [(yes_name(qid, target), "yes", qid, target) for qid in nouls for target in precisions]
    gates = [Gate(name, kind, question, 0, 0, target, GateStatus.REFUSED) for name, kind, question, target in named]
    if not (ids := goal.deciding(questions)):
        return gates
    name = group_gate_name(ids, None, None)
    others = [gate for gate in gates if gate.name not in (COMPOSITE, *ids)]
    row = Gate(name, kinds.get(name, "composite"), name, 0, 0, goal.target_of(name), GateStatus.REFUSED)
    return [replace(row, promise=True, gated=ids, by=goal.by), *others]


def recommend(evidence: Evidence, goal: Goal) -> list[Gate]:
    """Pick each question's gate, the composite's, then the yes cut-points, strictest first.

    It leaves the goal's `escalate` aside and takes no promises, since they need the rows: see `escalating.gates_for`.
    """
    if goal.deciding(evidence.source.questions):
        raise ValueError("a goal with gated, by or max_missed needs gates_for")
    wanted = unmeasured_gates(evidence.source.questions, goal)
    require_known("The goal has an accuracy for", goal.targets, evidence.gates, "the run's questions")
    require_gates(goal, wanted)

    def measured(gate: Gate) -> Gate:
        samples = evidence.yes if gate.type == "yes" else evidence.gates
        return recommend_one(gate.question, samples[gate.question], goal, gate.target)

    # Most of the time goes to drawing resamples, which frees the interpreter. Each gate has its own generator.
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(measured, wanted))


def require_gates(goal: Goal, gates: Iterable[Gate]) -> None:
    """Refuse a goal that sets a threshold, or a lowest one, for any other gate than these."""
    names = [gate.name for gate in gates]
    require_known("The goal sets by hand the gate", goal.thresholds, names, "its gates")
    require_known("The goal sets a lowest confidence for", goal.min_thresholds, names, "its gates")


def recommend_one(question: str, sample: Sample, goal: Goal, target: float | None, lowest: float = 0.0) -> Gate:
    """Pick one gate on the rows that it could cover, and give its coverage as a share of all rows.

    `lowest` is the loosest threshold that the limits on misses allow.
    """
    yes = sample.kind == "yes"
    name = yes_name(question, target) if yes and target else question
    chosen, limit = goal.thresholds.get(name), None if sample.limit == NEVER else round(sample.limit, 12)
    gate = Gate(name, sample.kind, question, sample.rows, sample.states, target, GateStatus.REFUSED, limit=limit)
    curve = Curve(sample if goal.guard == "holdout" else sample.merged(), goal.tolerance)
    coverable = curve.sample
    if coverable.states < MIN_ROWS:
        return replace(gate, reason=_too_few(coverable))

    share = coverable.rows / curve.rows
    if chosen is not None:
        gate = replace(gate, by_hand=True)
        if not curve.knows(chosen):
            reason = f"{chosen:g}, set by hand, would handle rows that have no label. {_limited(coverable)}"
            return gate.unreachable(reason)
        if chosen < lowest:
            return gate.unreachable(f"{chosen:g}, set by hand, is looser than the limit on misses allows.")
        if (estimate := guards.score_on(curve, curve.gate_at(chosen))) is None:
            return gate.unreachable(f"No row reaches {chosen:g}, set by hand.")
    else:
        pick = goal.pick(target, yes=yes, lowest=max(lowest, goal.min_thresholds.get(name, 0.0) - 1e-12))
        if isinstance(pick, MaxEscalation) and share < 1:
            if 1 - share > pick.share + 1e-12:
                return gate.unreachable(_over_the_limit(sample, 1 - share))
            pick = replace(pick, share=max(0.0, 1 - (1 - pick.share) / share))
        if (picked := guards.pick_on(curve, pick)) is None:
            return _unreachable(gate, curve, pick)
        if (estimate := _guarded(curve, pick, picked, goal)) is None:
            reason = "A gate meets the goal on all rows, but none could be scored on unseen rows."
            return replace(gate, status=GateStatus.UNSTABLE, reason=f"{reason} Gather more labels.")

    point = curve.point(estimate.gate) if chosen is None else curve.by_hand(chosen)
    if point.threshold < lowest:  # a threshold is rounded down, which must not let in another miss
        point = replace(point, threshold=lowest)
    solid = coverable.states >= SOLID_ROWS
    coverage = estimate.coverage * share
    return replace(
        gate,
        status=GateStatus.OK if solid else GateStatus.PROVISIONAL,
        reason=None if solid else f"Only {_rows(coverable)}; under {SOLID_ROWS}, a gate is provisional.",
        threshold=point.threshold,
        accuracy=estimate.accuracy,
        coverage=coverage,
        recall=min(1.0, estimate.accuracy * coverage / max(yes_rate(sample), 1e-12)) if yes else None,
        certified=None if gate.by_hand or target is None else goal.certify,
        accuracy_range=estimate.accuracy_range,
        threshold_range=estimate.threshold_range,
        in_sample=point,
        scored_on=round(estimate.states * curve.states / coverable.states),
        scored_covered=estimate.states_covered,
        misses=estimate.misses,
    )


def yes_rate(sample: Sample) -> float:
    """Return the share of rows that are truly yes. Unlabeled rows all count as yes, so a recall is never overstated."""
    yeses = int(sample.count[sample.correct()].sum())
    return yeses / max(sample.rows, 1) if sample.limit == NEVER else (yeses + sample.unscored) / sample.all_rows


def limiting_question(evidence: Evidence, goal: Goal) -> str:
    """Name the gated question that holds the composite back: alone, it does worst at the composite's goal."""
    target = goal.target_of(COMPOSITE)
    pick = goal.model_copy(update={"certify": None}).pick(target)

    def standing(qid: str) -> tuple[float, float]:
        curve = Curve(evidence.gates[qid], goal.tolerance)
        gate = guards.pick_on(curve, pick)
        if gate is None:
            return 0.0, curve.at(0).accuracy or 0.0
        point = curve.point(gate)
        return point.coverage if target else 1.0, point.accuracy or 0.0

    questions = evidence.source.questions
    return min(goal.deciding(questions) or gated_ids(questions), key=standing)


def _guarded(curve: Curve, pick: Pick, picked: int, goal: Goal) -> guards.Estimate | None:
    if goal.guard == "bootstrap":
        return guards.bootstrap(curve, pick, picked, goal.resamples, goal.seed)
    if goal.guard == "holdout":
        return guards.holdout(curve, pick, goal.holdout, goal.seed)
    return guards.score_on(curve, picked)


def _unreachable(gate: Gate, curve: Curve, pick: Pick) -> Gate:
    wanted = f"{(gate.target or 0) * 100:g}% {'precision' if gate.type == 'yes' else 'accuracy'}"
    if pick.lowest > 0 and guards.pick_on(curve, replace(pick, lowest=0.0)) is not None:
        reason = "A limit on misses, or a lowest confidence, rules out every gate that meets the rest of the goal."
        return gate.unreachable(reason)
    if not isinstance(pick, Certified):
        covered, right = curve.cumulative
        best = curve.point(int((right / covered).argmax()))
        # Rounded down, or 94.96% would read as the 95% that it misses.
        accuracy = (best.covered - best.wrong) * 1000 // best.covered / 1000
        reason = f"No gate reaches {wanted}. The best is {accuracy:.1%}, on {best.covered:,} of the rows."
        return gate.unreachable(reason)
    short = shortfall(curve, pick)
    reason = f"No gate can be certified at {wanted} with {pick.level * 100:.4g}% confidence on {_rows(curve.sample)}."
    if short.best_target:
        reason += f" The most that can be certified is {short.best_target * 100:g}%."
    if short.more_labels:
        reason += f" About {short.more_labels:,} more labels like these would do it."
    else:
        reason += f" No sizeable gate is clearly above {wanted}, so more labels alone are unlikely to do it."
    return replace(gate, status=GateStatus.UNREACHABLE, reason=reason, shortfall=short)


def _too_few(coverable: Sample) -> str:
    if coverable.limit == NEVER:
        return f"Only {_rows(coverable)}; a gate needs {MIN_ROWS}. Gather more labels."
    return f"{_limited(coverable)} That leaves {_rows(coverable)}; a gate needs {MIN_ROWS}."


def _limited(sample: Sample) -> str:
    return f"Only the rows that were handled are labeled, so a gate must be above {sample.limit:g}."


def _over_the_limit(sample: Sample, escalated: float) -> str:
    reason = f"Any gate escalates at least {escalated:.1%} of the rows, which is over the limit."
    if sample.limit != NEVER:
        return f"{reason} {_limited(sample)}"
    return reason + f" Unanswered rows count as escalated, and there are {sample.unscored:,}." * bool(sample.unscored)


def _rows(sample: Sample) -> str:
    if sample.states == sample.rows:
        return f"{sample.rows:,} scored row{'s' * (sample.rows != 1)}"
    return f"{sample.states:,} different text{'s' * (sample.states != 1)} among {sample.rows:,} scored rows"
