"""What a gate costs in a month, and the certified thresholds that cost least."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from jevboard.evals.arrays import Floats, Ints
from jevboard.evals.curves import Curve
from jevboard.evals.escalating import lists_for
from jevboard.evals.goals import Goal, require_known
from jevboard.evals.outcomes import Gated, Outcomes
from jevboard.evals.picks import Certified
from jevboard.evals.recommend import Gate
from jevboard.evals.samples import WRONG


class MistakeCost(BaseModel):
    """What it costs to act on a wrong answer to `question`, where it truly is `gold` and was answered `predicted`.

    Either of the two may be left out, to mean any.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    question: str
    gold: str | None = None
    predicted: str | None = None
    cost: float = Field(ge=0, le=1e12)


@dataclass(frozen=True)
class Prices:
    """`wrong_answer` is the cost of any mistake that is not among the `mistakes`."""

    volume: float
    wrong_answer: float
    escalation: float
    mistakes: Sequence[MistakeCost] = ()


@dataclass(frozen=True)
class Cost:
    """A month at one threshold. A threshold of None escalates everything."""

    threshold: float | None
    coverage: float
    wrong: float
    escalated: float
    total: float


def harm_of(outcomes: Outcomes, ids: Sequence[str], prices: Prices, tolerance: int = 0) -> Floats:
    """Give the cost of acting on each scored row: nothing if it is right, and otherwise that of its dearest mistake.

    A cost that names both answers comes before one that names either. Where two apply alike, the higher counts.
    """
    named = [each.question for each in prices.mistakes]
    require_known("A mistake's cost is given for", named, outcomes.columns, "the run's questions")
    harm = np.zeros(len(outcomes))
    for qid in ids:
        column = outcomes.columns[qid]
        price = np.full(len(outcomes), float(prices.wrong_answer))
        own = (each for each in prices.mistakes if each.question == qid)
        for each in sorted(own, key=lambda each: ((each.gold is not None) + (each.predicted is not None), each.cost)):
            applies = np.ones(len(outcomes), np.bool_)
            for name, codes in ((each.gold, column.gold), (each.predicted, column.predicted)):
                if name is not None:
                    require_known("A mistake's cost is given for", [name], column.names, f"the answers to {qid}")
                    applies &= codes == column.names.index(name)
            price[applies] = each.cost
        harm = np.maximum(harm, price * (column.miss > min(tolerance, WRONG - 1)))
    return harm


def harm_by_gate(curve: Curve, gated: Gated, harm: Floats) -> Floats:
    """Add up the `harm` of the rows that each of a curve's gates covers."""
    wrong = np.flatnonzero(harm[gated.index])
    ties = curve.ties_of(gated.sample.confidence[wrong])
    return np.bincount(ties, harm[gated.index[wrong]], len(curve) + 1)[:-1].cumsum()


def monthly_cost(curve: Curve, gate: int, prices: Prices, harm: Floats | None = None) -> Cost:
    """Work out the cost at one gate, or of escalating everything at gate -1. `harm` is from `harm_by_gate`."""
    if gate < 0:
        return _month(prices, None, 1, 0, 0, 0.0)
    point = curve.point(gate)
    spent = point.wrong * prices.wrong_answer if harm is None else float(harm[gate])
    return _month(prices, point.cut, point.n, point.covered, point.wrong, spent)


def _month(prices: Prices, threshold: float | None, rows: int, covered: int, wrong: int, harm: float) -> Cost:
    escalated = prices.volume * (1 - covered / rows)
    total = prices.volume * harm / rows + escalated * prices.escalation
    return Cost(threshold, covered / rows, prices.volume * wrong / rows, escalated, total)


def _over_escalating(curve: Curve, prices: Prices, harm: Floats | None) -> Floats:
    """Give what each gate costs on these rows, less what escalating all of them does."""
    covered, right = curve.cumulative
    return ((covered - right) * float(prices.wrong_answer) if harm is None else harm) - covered * prices.escalation


def cheapest_gate(curve: Curve, prices: Prices, harm: Floats | None = None) -> int:
    """Find the gate that costs least on these rows, the stricter of equals, or -1 if escalating everything does."""
    return int(np.append(0.0, _over_escalating(curve, prices, harm)).argmin()) - 1


def cheapest_certified(outcomes: Outcomes, goal: Goal, gate: Gate, prices: Prices) -> tuple[Goal, Cost] | None:
    """Move a certified gate, or each of its groups, to the certified threshold that costs least.

    One test certifies all of a gate's thresholds at once, so choosing among them weakens no promise. A group that is
    cheaper to escalate gets no gate. The result is the goal that picks those thresholds, and its cost.
    """
    ids, lists = gate.gated or outcomes.questions_of(gate.name), gate.escalate or {}
    picking = lists_for(outcomes, goal)[1] if gate.promise or gate.plain else outcomes
    lowest, barred, acted = {}, list[str](), np.zeros(len(outcomes), np.bool_)
    whole = outcomes.row_gated(ids, lists)
    for part in (part for part in gate.groups or [gate] if part.certified and part.threshold is not None):
        rows = picking.take(_index_of(picking, gate, part))
        gated = rows.row_gated(ids, lists)
        curve, pick = Curve(gated.sample, goal.tolerance), goal.pick(part.target, lowest=(part.threshold or 0) - 1e-12)
        assert isinstance(pick, Certified)
        [passing] = pick.passing(curve.values, *(tally[None] for tally in curve.tally(curve.sample.first)))
        harm = harm_by_gate(curve, gated, harm_of(rows, ids, prices, goal.tolerance))
        costs = np.where(passing, _over_escalating(curve, prices, harm), np.inf)
        if gate.by and costs.min() > 0:
            barred += part.values
            continue
        cut = max(curve.cut(int(costs.argmin())), part.threshold or 0.0)
        lowest[part.name] = cut
        covered = whole.index[whole.sample.confidence >= cut]
        acted[np.intersect1d(covered, _index_of(outcomes, gate, part), assume_unique=True)] = True
    if not acted.any():
        return None
    # Barring a group removes its misses, which must not loosen the others on the strength of the same rows.
    if not (barred and gate.limits):
        picked = {part.name: part.threshold for part in gate.parts}
        lowest = {name: cut for name, cut in lowest.items() if cut != picked[name]}
    changes = {
        "min_thresholds": goal.min_thresholds | lowest,
        "group_targets": goal.group_targets | dict.fromkeys(barred),
    }
    wrong = int((acted[whole.index] & ~whole.sample.correct(goal.tolerance)).sum())
    spent = float(harm_of(outcomes, ids, prices, goal.tolerance)[acted].sum())
    threshold = None if gate.by else lowest.get(gate.name, gate.threshold)
    return goal.model_copy(update=changes), _month(
        prices, threshold, whole.sample.all_rows, int(acted.sum()), wrong, spent
    )


def _index_of(outcomes: Outcomes, gate: Gate, part: Gate) -> Ints:
    return np.flatnonzero(outcomes.grouping(gate.by).among(part.values)) if gate.by else np.arange(len(outcomes))
