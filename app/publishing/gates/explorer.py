"""Looking at one gate of a run: its curve, where its accuracy is uneven, and what it costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.inputs import Body
from app.core.kit.lookup import Id
from app.publishing.gates.certifying import relabels_set_aside
from app.publishing.gates.goals import with_threshold
from app.runs.asking.columns import outcomes_of, slicing_of
from app.runs.reports.categories import categories
from jevboard.errors import InputError
from jevboard.evals.applying import leading_first
from jevboard.evals.arrays import Ints
from jevboard.evals.curves import Curve, Point
from jevboard.evals.escalating import lists_for
from jevboard.evals.explorer import Cost, Prices, breakdown, cheapest_gate, monthly_cost
from jevboard.evals.goals import Goal
from jevboard.evals.intervals import Share
from jevboard.evals.outcomes import Gated, Outcomes
from jevboard.evals.picks import pick_one
from jevboard.evals.questions import Lists, gated_ids
from jevboard.evals.recommend import MIN_ROWS, Gate, yes_rate
from jevboard.evals.slices import Slicing

MOST_POINTS = 250
MOST_GROUPS = 300

Amount = Annotated[float, Field(ge=0, le=1e12)]


class Focus(Body):
    """What to look at."""

    gate: str | None = Field(None, description="A gate's name. The default is the composite, or else the first.")
    threshold: float | None = Field(None, ge=0, le=1, description="The default is the recommended one.")
    slice: str | None = Field(None, description="`length` or `meta.<field>`. The default is several at once.")
    volume: Amount | None = Field(None, description="Rows a month. With the two costs, it prices each gate.")
    wrong_cost: Amount | None = None
    escalation_cost: Amount | None = None
    fallback_accuracy: float | None = Field(None, ge=0, le=1, description="Of whoever takes the escalated rows.")
    fallback_baseline_id: Id | None = Field(None, description="A baseline with the fallback's answers, instead.")
    fallback_cost: Amount | None = Field(None, description="The fallback's price for one row, in dollars.")
    system_target: float | None = Field(None, gt=0, le=1, description="For the whole cascade. The gate's by default.")

    @property
    def prices(self) -> Prices | None:
        if self.volume is None or self.wrong_cost is None or self.escalation_cost is None:
            return None
        return Prices(self.volume, self.wrong_cost, self.escalation_cost)


@dataclass(frozen=True)
class Group:
    """The rows with one predicted option of the question `of`, or in one slice of the field `of`.

    `rows` counts the unanswered and unlabeled ones that the gate's coverage counts too.
    `accuracy` is on those that the gate covers. `under_target` says that its whole 95% range is under the target.
    """

    of: str
    name: str
    rows: int
    accuracy: Share
    under_target: bool


@dataclass(frozen=True)
class Costs:
    """A month at the chosen gate, at the cheapest, with everything escalated, and at each point of the curve."""

    chosen: Cost
    cheapest: Cost
    escalating_all: Cost
    points: list[Cost]


def gate_named(gates: list[Gate], name: str | None) -> Gate:
    if not gates:
        raise InputError("This goal has no gates: a yes precision is for Noul questions, and this run has none.")
    for gate in leading_first(gates):
        if name in (None, gate.name):
            return gate
    raise InputError(f"There is no gate {name!r}. This goal's gates are {', '.join(gate.name for gate in gates)}.")


@dataclass
class Explorer:
    """One gate at one threshold. Every figure is on all the run's rows, with no guard.

    `marked` are thresholds that must be among the curve's points; the first is where it stands unless the focus says.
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
        return relabels.before if relabels else outcomes_of(self.session, self.run)

    @cached_property
    def gated(self) -> Gated:
        if self.gate.type == "yes":
            return self.outcomes.yes(self.gate.question)
        return self.outcomes.gated(self.gate.name, self.lists)

    @cached_property
    def lists(self) -> Lists:
        """The answers that this gate never covers."""
        lists = lists_for(self.outcomes, self.goal)[0] if self.goal.escalate else {}
        return {qid: lists[qid] for qid in self.ids if lists.get(qid)}

    @property
    def ids(self) -> list[str]:
        return {"composite": gated_ids(self.run.questions), "yes": []}.get(self.gate.type, [self.gate.question])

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
        asked = [self.outcomes.columns[qid].labeled_and_asked for qid in self.ids or [self.gate.question]]
        return np.flatnonzero(np.logical_and.reduce(asked) & self.outcomes.unanswered(self.gate.question))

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
        cheapest = [cheapest_gate(self.curve, self.prices)] if self.prices else []
        wanted = {*self.curve.spread(MOST_POINTS), *map(self.curve.gate_at, self.marked), self.index, *cheapest}
        return sorted(wanted - {-1})

    @cached_property
    def points(self) -> list[Point]:
        return [self.curve.point(index) for index in self.shown]

    @property
    def bar(self) -> float | None:
        """What a group's accuracy is held against: the target, or without one the gate's own accuracy."""
        return self.gate.target or self.chosen.accuracy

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
    def prices(self) -> Prices | None:
        """A yes cut-point flags rows and escalates none, so it has no price."""
        return self.focus.prices if self.gate.type != "yes" and len(self.curve) else None

    @cached_property
    def costs(self) -> Costs | None:
        if not (prices := self.prices):
            return None
        named = self.index, cheapest_gate(self.curve, prices), -1
        chosen, cheapest, none, *points = (monthly_cost(self.curve, at, prices) for at in (*named, *self.shown))
        return Costs(chosen, cheapest, none, points)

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
        return with_threshold(self.goal, self.gate, self.chosen.threshold)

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
        cut, tolerance = self.chosen.cut, self.goal.tolerance
        groups = [
            Group(of, part.name, part.rows, part.accuracy, part.under_target)
            for of, slicing in slicings.items()
            for part in breakdown(self.gated, slicing, cut, tolerance, self.bar, MOST_GROUPS, unscored)
        ]
        # The clearest shortfalls come first; the rest keep their order, by field and size.
        return sorted(groups, key=lambda group: group.accuracy.range[1] if group.under_target else 1)[:MOST_GROUPS]
