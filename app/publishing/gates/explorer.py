"""Looking at one gate of a run: its curve, where its accuracy is uneven, and what it costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.inputs import Body
from app.core.kit.lookup import Id
from app.publishing.gates.certifying import relabels_set_aside
from app.publishing.gates.goals import USUAL_LEVEL, changed, with_threshold
from app.publishing.gates.service import NO_GATES, draft_of
from app.runs.asking.columns import outcomes_of, slicing_of, with_groups
from app.runs.queues.by_group import is_by_group
from app.runs.reports.categories import categories
from jevboard.errors import InputError
from jevboard.evals.applying import leading_first
from jevboard.evals.arrays import Floats, Ints, every
from jevboard.evals.costs import (
    Cost,
    MistakeCost,
    Prices,
    cheapest_certified,
    cheapest_gate,
    harm_by_gate,
    harm_of,
    monthly_cost,
)
from jevboard.evals.curves import Curve, Point
from jevboard.evals.escalating import lists_for
from jevboard.evals.explorer import Group, breakdown
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import Gated, Outcomes
from jevboard.evals.picks import pick_one
from jevboard.evals.promises import acted_on
from jevboard.evals.questions import Lists
from jevboard.evals.recommend import MIN_ROWS, Gate, yes_rate
from jevboard.evals.samples import NEVER
from jevboard.evals.slices import Slicing

MOST_POINTS = 250

Amount = Annotated[float, Field(ge=0, le=1e12)]


class Focus(Body):
    """What to look at."""

    gate: str | None = Field(None, description="A gate's name. The default is the composite, or else the first.")
    threshold: float | None = Field(None, ge=0, le=1, description="The default is the recommended one.")
    slice: str | None = Field(None, description="`length` or `meta.<field>`. The default is several at once.")
    volume: Amount | None = Field(None, description="Rows a month. With the two costs, it prices each gate.")
    wrong_cost: Amount | None = None
    escalation_cost: Amount | None = None
    mistake_costs: list[MistakeCost] = Field([], max_length=1000, description="The mistakes that are not `wrong_cost`.")
    fallback_accuracy: float | None = Field(None, ge=0, le=1, description="Of whoever takes the escalated rows.")
    fallback_baseline_id: Id | None = Field(None, description="A baseline with the fallback's answers, instead.")
    fallback_cost: Amount | None = Field(None, description="The fallback's price for one row, in dollars.")
    system_target: float | None = Field(None, gt=0, le=1, description="For the whole cascade. The gate's by default.")

    @property
    def prices(self) -> Prices | None:
        if self.volume is None or self.wrong_cost is None or self.escalation_cost is None:
            return None
        return Prices(self.volume, self.wrong_cost, self.escalation_cost, self.mistake_costs)


@dataclass(frozen=True)
class Costs:
    """A month at the chosen gate, at the cheapest, with everything escalated, and at each point of the curve.

    `certified` is the cheapest that keeps the goal's promises, and `certified_goal` publishes it.
    """

    chosen: Cost
    cheapest: Cost
    escalating_all: Cost
    points: list[Cost]
    certified: Cost | None
    certified_goal: dict[str, Any] | None


def gate_named(gates: list[Gate], name: str | None) -> Gate:
    if not gates:
        raise InputError(NO_GATES)
    for gate in leading_first(gates):
        if name in (None, gate.name):
            return gate
    raise InputError(f"There is no gate {name!r}. This goal's gates are {', '.join(gate.name for gate in gates)}.")


@dataclass
class Explorer:
    """One gate at one threshold. Every figure is on all the run's rows, with no guard.

    `marked` are thresholds that must be among the curve's points; the first is where it stands unless the focus says.
    With a gate for each group, the curve has only the rows that those gates cover.
    """

    session: Session
    run: Run
    goal: Goal
    gate: Gate
    focus: Focus
    marked: list[float]

    @cached_property
    def outcomes(self) -> Outcomes:
        relabels = relabels_set_aside(self.session, self.run, self.goal)
        outcomes = relabels.before if relabels else outcomes_of(self.session, self.run)
        return with_groups(self.session, self.run, outcomes, self.gate.by)

    @cached_property
    def gated(self) -> Gated:
        if self.gate.type == "yes":
            return self.outcomes.yes(self.gate.question)
        gated = self.outcomes.row_gated(self.ids, self.lists)
        if not self.gate.by:
            return gated
        confidence = np.where(acted_on(self.outcomes, self.gate)[gated.index], gated.sample.confidence, NEVER)
        return replace(gated, sample=replace(gated.sample, confidence=confidence, limit=NEVER))

    @cached_property
    def lists(self) -> Lists:
        """The answers that this gate never covers."""
        listing = self.goal.escalate and (self.gate.promise or not self.goal.deciding(self.run.questions))
        lists = lists_for(self.outcomes, self.goal)[0] if listing else {}
        return {qid: lists[qid] for qid in self.ids if lists.get(qid)}

    @property
    def ids(self) -> list[str]:
        return [] if self.gate.type == "yes" else self.gate.gated or self.outcomes.questions_of(self.gate.name)

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.gated.sample.merged(), self.goal.tolerance)

    @property
    def limit(self) -> float | None:
        """The confidence at which the curve stops, because a row that was left unlabeled has it."""
        return None if self.curve.knows(0) else round(self.curve.sample.limit, 12)

    @property
    def unanswered(self) -> Ints:
        """The index of the labeled rows that were asked, and count as escalated for want of an answer."""
        ids = self.ids or [self.gate.question]
        asked = every(self.outcomes.columns[qid].labeled_and_asked for qid in ids)
        return np.flatnonzero(asked & ~self.outcomes.answered(ids))

    @cached_property
    def yeses(self) -> float:
        """The rows that a yes cut-point's recall is a share of."""
        return yes_rate(self.gated.sample) * self.curve.rows

    @cached_property
    def chosen(self) -> Point:
        """Its `threshold` is the one that was asked for, which may lie between two that rows have.

        One that would cover unlabeled rows gives way to the loosest that does not.
        """
        threshold = self.focus.threshold if self.focus.threshold is not None else next(iter(self.marked), None)
        if threshold is not None and len(self.curve) and not self.curve.knows(threshold):
            return self.curve.point(len(self.curve) - 1)
        if threshold is not None:
            return self.curve.by_hand(threshold)
        points = map(self.curve.point, self.curve.spread(MOST_POINTS))
        return max(points, key=lambda point: point.accuracy_range[0], default=self.curve.at(1.0))

    @cached_property
    def index(self) -> int:
        """Where it stands on the curve, or -1 where that covers no row."""
        return self.curve.gate_at(self.chosen.cut)

    @cached_property
    def shown(self) -> list[int]:
        cheapest = [cheapest_gate(self.curve, self.prices, self.harm)] if self.prices else []
        wanted = {*self.curve.spread(MOST_POINTS), *map(self.curve.gate_at, self.marked), self.index, *cheapest}
        return sorted(wanted - {-1})

    @cached_property
    def points(self) -> list[Point]:
        return [self.curve.point(index) for index in self.shown]

    @property
    def bar(self) -> float | None:
        """What a group's accuracy is held against: the lowest target, or without one the gate's own accuracy."""
        targets = [each.target for each in self.gate.groups if each.usable and each.target]
        return min(targets, default=self.gate.target) or self.chosen.accuracy

    @cached_property
    def by_option(self) -> list[Group]:
        columns = {qid: self.outcomes.columns[qid] for qid in self.ids}
        return self._groups({qid: Slicing(column.names, column.predicted) for qid, column in columns.items()})

    @cached_property
    def by_slice(self) -> list[Group]:
        if self.focus.slice:
            return self._groups({self.focus.slice: slicing_of(self.session, self.run, self.outcomes, self.focus.slice)})
        return self._groups(dict(categories(self.session, self.run, self.outcomes)))

    @property
    def weak(self) -> list[Group]:
        """The options and slices that are clearly under the bar, which the gate's average hides."""
        return [group for group in self.by_option + self.by_slice if group.under_target]

    @property
    def prices(self) -> Prices | None:
        """A yes cut-point flags rows and escalates none, so it has no price."""
        return self.focus.prices if self.gate.type != "yes" and len(self.curve) else None

    @cached_property
    def harm(self) -> Floats | None:
        """What the mistakes under each gate of the curve cost, where they differ in cost."""
        if not self.prices or not self.prices.mistakes:
            return None
        return harm_by_gate(self.curve, self.gated, harm_of(self.outcomes, self.ids, self.prices, self.goal.tolerance))

    @cached_property
    def has_the_traffics_mix(self) -> bool:
        """Say whether a cost on these rows could be the traffic's. With a size for each group, it could not."""
        return not is_by_group(self.run)

    @cached_property
    def costs(self) -> Costs | None:
        if not (prices := self.prices) or not self.has_the_traffics_mix:
            return None
        gates = self.index, cheapest_gate(self.curve, prices, self.harm), -1, *self.shown
        chosen, cheapest, none, *points = (monthly_cost(self.curve, at, prices, self.harm) for at in gates)
        goal, cost = self.cheapest_certified or (None, None)
        return Costs(chosen, cheapest, none, points, cost, goal.stated() if goal else None)

    @cached_property
    def cheapest_certified(self) -> tuple[Goal, Cost] | None:
        """The goal that keeps this gate's promises for the least, and its cost."""
        if not self.prices or self.gate.target is None or self.goal.max_escalation is not None:
            return None
        own = {part.name for part in self.gate.parts}
        free = {
            part: {name: each for name, each in getattr(self.goal, part).items() if name not in own}
            for part in ("thresholds", "min_thresholds")
        }
        guard = {"guard": "bootstrap"} if self.goal.guard == "holdout" else {}  # a holdout would pick on other rows
        goal = changed(self.goal, certify=self.goal.certify or USUAL_LEVEL, **free, **guard)
        draft = draft_of(self.session, self.run, changed(goal, guard="none"))
        outcomes = self.outcomes if self.goal.certify else replace(self, goal=goal).outcomes
        tested, gate = goal.among(draft.conditions.tries), gate_named(draft.gates, self.gate.name)
        found = cheapest_certified(outcomes, tested, gate, self.prices)
        return found and (changed(found[0], certify=goal.certify), found[1])

    @property
    def too_few(self) -> bool:
        return self.curve.sample.states < MIN_ROWS

    @cached_property
    def publishing_goal(self) -> Goal | None:
        """The goal with this gate at the chosen threshold and every other as it was, if that can be published."""
        if self.index < 0 or self.too_few:
            return None
        if self.gate.threshold == self.chosen.threshold:
            return self.goal
        return None if self.gate.by else with_threshold(self.goal, self.gate, self.chosen.threshold)

    @cached_property
    def better(self) -> Point | None:
        """The loosest gate that handles more rows than this one and is at least as accurate."""
        if self.index < 0:
            return None
        covered, right = self.curve.cumulative
        accuracy = right / covered
        loosest = int((accuracy >= accuracy[self.index]).nonzero()[0][-1])
        return self.curve.point(loosest) if loosest > self.index else None

    def picks(self, targets: list[float], tries: int) -> list[int | None]:
        """Find which of `points` each target would pick, where `tries` wordings were tried on these rows."""
        yes, goal = self.gate.type == "yes", self.goal.among(tries)
        tallies = self.curve.tally(self.curve.sample.first if self.goal.certify else None)
        rows, right = (np.diff(tally.cumsum()[self.shown], prepend=0) for tally in tallies)
        return [pick_one(goal.pick(each, yes=yes), self.curve.values[self.shown], rows, right) for each in targets]

    def _groups(self, slicings: dict[str, Slicing]) -> list[Group]:
        if self.index < 0:
            return []
        acted_only, scored = self.outcomes.source.acted_only, self.gated.index
        unscored = np.delete(np.arange(len(self.outcomes)), scored) if acted_only else self.unanswered
        return breakdown(self.gated, slicings, self.chosen.cut, self.goal.tolerance, self.bar, unscored)
