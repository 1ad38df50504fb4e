"""What the gates page shows, and the links between its views."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.lists import lists_as_typed
from app.core.kit.numbers import share, share_as_typed
from app.core.kit.urls import url
from app.experiments.baselines.service import listed_baselines
from app.publishing.gates import charts
from app.publishing.gates.cascade import whole_of
from app.publishing.gates.explorer import Explorer, Focus, gate_named
from app.publishing.gates.goal_form import cost_field, fields_of, focus_fields, mistake_in_words
from app.publishing.gates.goals import USUAL_LEVEL, changed, counterpart, fitted, with_target, with_threshold
from app.publishing.gates.service import Draft, draft_of
from app.runs.reports.categories import slice_specs
from jevboard.errors import InputError
from jevboard.evals.applying import leading_first
from jevboard.evals.contract import FileGate
from jevboard.evals.explorer import Group
from jevboard.evals.goals import Goal
from jevboard.evals.questions import Lists, gated_ids
from jevboard.evals.recommend import Gate, unmeasured_gates, yes_name

_WORTH_SPLITTING = 300  # states; with fewer, the two thirds that are left give only a provisional gate
_PAYS = 0.03  # of all rows, handled besides
_KEEP_A_MOVED_GATE = ("use", "publish", "look", "pick")


@dataclass(frozen=True)
class Place:
    """One view of the page: a goal, and what is looked at. `lists` are the answers that the gate in focus escalates."""

    run: Run
    goal: Goal
    focus: Focus
    lists: Lists = field(default_factory=dict)

    @cached_property
    def gate(self) -> Gate:
        """The gate in focus, unmeasured. One that a change of goal has removed gives way to its nearest relative."""
        gates, name = unmeasured_gates(self.run.questions, self.goal), self.focus.gate or ""
        related = [gate for gate in gates if gate.type == "yes" and name.startswith(f"{gate.question} yes@")]
        return gate_named([gate for gate in gates if gate.name == name] or related or gates, None)

    @property
    def groupings(self) -> list[str]:
        """What rows could be given a gate for each value of, if the gate in focus is the one that a row follows."""
        gate, questions = self.gate, self.run.questions
        leads = gate.name == leading_first(unmeasured_gates(questions, self.goal))[0].name
        if not leads or gate.type == "yes" or not self.goal.gates_rows or self.goal.by:
            return []
        return [*(f"meta.{field}" for field in self.run.meta_fields), *questions]

    def fields(self, **focus: Any) -> dict[str, str]:
        return fields_of(self.goal) | focus_fields(self.focus.model_copy(update=focus))

    def link(self, **focus: Any) -> str:
        return url(f"/runs/{self.run.id}/gates", **self.fields(**focus))

    def link_after(self, action: str) -> str:
        """Link to a button's result. Whether a gate was moved takes the run's rows to tell, so the server is asked."""
        if self.focus.threshold is None:
            return self.after(action).link()
        return url(f"/runs/{self.run.id}/gates", **self.fields(), then=action)

    def under(self, goal: Goal) -> "Place":
        """Look at the same gate as another goal recommends it."""
        name = self.focus.gate
        if self.gate.type == "yes" and (new := set(goal.yes_precision) - set(self.goal.yes_precision)):
            name = yes_name(self.gate.question, new.pop())
        return Place(self.run, goal, self.focus.model_copy(update={"gate": name, "threshold": None}))

    def after(self, action: str) -> "Place":
        """Take a button's action: a verb, and after a colon what it takes."""
        verb, _, given = action.partition(":")
        level = self.goal.certify or USUAL_LEVEL
        match verb:
            case "look":
                return replace(self, focus=self.focus.model_copy(update={"gate": given, "threshold": None}))
            case "pick":
                others = {name: each for name, each in self.goal.thresholds.items() if name != given}
                lowest = {name: each for name, each in self.goal.min_thresholds.items() if name != given}
                return self.under(changed(self.goal, thresholds=others, min_thresholds=lowest))
            case "by":
                return self.under(fitted(changed(self.goal, by=given, group_targets={}), self.run.questions))
            case "advisory":
                others_decide = changed(self.goal, gated=[qid for qid in gated_ids(self.run.questions) if qid != given])
                return replace(
                    self.under(fitted(others_decide, self.run.questions)),
                    focus=self.focus.model_copy(update={"gate": None, "threshold": None}),
                )
            case "certify":
                if given:
                    return self.aiming_at(share(given, "The accuracy"), level)
                return self.under(changed(self.goal, certify=level))
            case "estimate":
                return self.under(changed(self.goal, certify=None))
            case "escalate":
                return self.escalating(given or None)
            case "certify-weak":
                return self.escalating("auto").after("certify")
            case "tolerate":
                return self.under(changed(self.goal, tolerance=1))
        raise InputError(f"This page has no action {action[:40]!r}.")

    def escalating(self, escalate: object) -> "Place":
        return self.under(changed(with_threshold(self.goal, self.gate, None), escalate=escalate))

    def aiming_at(self, target: float, certify: float | None) -> "Place":
        goal = with_target(self.goal, self.gate, target, self.run.questions)
        return self.under(changed(goal, certify=certify))

    def rows(self, gate: Gate, cut: float | None = None, *, wrong: bool = False, **filters: Any) -> str | None:
        """Link to the rows that a gate was scored on, or to those that it covers, if the rows page can filter so."""
        if (gate.by and cut is not None) or (len(gate.gated) > 1 and gate.gated != gated_ids(self.run.questions)):
            return None
        if gate.type == "yes":
            filters |= {"min_yes": cut, "outcome": "scored"} | ({"gold": "no"} if wrong else {})
        else:
            filters |= {"min_confidence": cut, "outcome": "wrong" if wrong else "scored"}
            filters["without"] = None if cut is None else lists_as_typed(self.lists)
        return url(
            f"/runs/{self.run.id}/rows", question=gate.question, tolerance=self.goal.tolerance or None, **filters
        )

    def group_rows(self, group: Group, by_option: bool, cut: float | None = None, *, wrong: bool = False) -> str | None:
        """Link to a group's rows. The rows page cannot filter the composite by an option, so that has no link."""
        if by_option and self.gate.type == "composite":
            return None
        if not by_option:
            return self.rows(self.gate, cut, wrong=wrong, slice=group.of, slice_value=group.name)
        return self.rows(self.gate, cut, wrong=wrong, predicted=group.name)


def act(session: Session, place: Place, action: str) -> Place:
    """Take a button's action. Unless the action asks for a new pick, a gate that was moved stays where it is."""
    if action.partition(":")[0] in _KEEP_A_MOVED_GATE:
        place = place.under(_goal_shown(session, place))
    return place if action in ("use", "publish") else place.after(action)


def _goal_shown(session: Session, place: Place) -> Goal:
    """Return the goal, with the gate in focus where the explorer has moved it."""
    if place.focus.threshold is None:
        return place.goal
    gate = gate_named(draft_of(session, place.run, place.goal).gates, place.gate.name)
    moved = place.focus.threshold != gate.threshold
    return with_threshold(place.goal, gate, place.focus.threshold) if moved else place.goal


def details_of(session: Session, place: Place, marked: list[float], measured: Gate | None = None) -> dict[str, Any]:
    """Gather the parts that follow the chosen threshold. They need no guard, so a move repeats no resampling."""
    explorer = Explorer(session, place.run, place.goal, measured or place.gate, place.focus, marked)
    return {
        "place": replace(place, lists=explorer.lists),
        "explorer": explorer,
        "cost_chart": explorer.costs and charts.cost_chart(explorer, explorer.costs),
        "slice_specs": slice_specs(place.run),
        "goal": place.goal,
        "monthly": charts.monthly,
        "cost_field": cost_field,
        "mistake_in_words": mistake_in_words,
        "cascade": _cascade(explorer),
    }


def _cascade(explorer: Explorer) -> dict[str, Any]:
    """Gather the cascade's card. A fallback that cannot be used is reported there, and the page still shows."""
    try:
        whole, trouble = whole_of(explorer), None
    except InputError as error:
        whole, trouble = None, error.detail
    baselines = explorer.session.scalars(listed_baselines(explorer.run.project_id).limit(100))
    shares = {name: getattr(explorer.focus, name) for name in ("fallback_accuracy", "system_target")}
    return {
        "whole": whole,
        "trouble": trouble,
        "chart": whole and charts.whole_chart(whole),
        "baselines": [(baseline.id, baseline.name) for baseline in baselines],
        "shares": {name: "" if value is None else share_as_typed(value) for name, value in shares.items()},
    }


@dataclass(frozen=True)
class Option:
    """The gate in focus under one goal, and as that goal's file would record it, if it has one."""

    title: str
    goal: Goal
    gate: Gate
    published: FileGate | None

    @classmethod
    def of(cls, title: str, draft: Draft, name: str) -> "Option":
        return cls(title, draft.goal, gate_named(draft.gates, name), draft.published.get(name))

    @property
    def handled(self) -> float:
        return self.published.handled if self.published else 0.0


def overview_of(session: Session, place: Place) -> dict[str, Any]:
    draft = draft_of(session, place.run, place.goal)
    gate = gate_named(draft.gates, place.gate.name)
    other_goal = counterpart(place.goal, gate)
    other = draft_of(session, place.run, other_goal) if other_goal else None
    drafts = sorted(filter(None, (draft, other)), key=lambda each: not each.goal.certify)
    options = [Option.of("Certified" if each.goal.certify else "Best estimate", each, gate.name) for each in drafts]
    marks = {each.title: each.gate.threshold for each in options if each.gate.threshold is not None}
    marked = sorted(marks.values(), key=lambda threshold: threshold != gate.threshold)
    context = details_of(session, place, marked, gate if gate.by else None)
    explorer: Explorer = context["explorer"]
    context |= {"draft": draft, "gates": leading_first(draft.gates), "gate": gate, "options": options}
    context |= {"other": other, "recommended": gate.threshold, "curve": None}
    context["policies"] = _policies(session, place, draft, gate)
    context["certifying"] = next((each.conditions for each in drafts if each.goal.certify), draft.conditions)
    if explorer.points:
        context["curve"] = charts.curve_chart(explorer, {} if gate.by_hand else marks)
        published = draft.published.get(gate.name)
        context["steps"] = [charts.step_of(explorer, point, published) for point in explorer.points]
        context["now"] = charts.step_of(explorer, explorer.chosen, published)["texts"]
        context["targets"] = charts.target_steps(explorer, draft.conditions.tries)
    return context


def _policies(session: Session, place: Place, draft: Draft, gate: Gate) -> list[Option]:
    """Give the gate with and without answers that always escalate, if the goal has some or finding them would pay."""
    could_pay = gate.type in ("choice", "composite") and gate.states >= _WORTH_SPLITTING and not gate.by_hand
    if draft.promise:
        return []
    if gate.plain:
        drafts = draft, draft_of(session, place.run, place.escalating(None).goal)
    elif could_pay and place.goal.target_accuracy and not place.goal.escalate and (gate.handled or 0) < 1 - _PAYS:
        listing = place.escalating("auto").goal
        # Resampling changes no pick, so it is spared wherever the options would not pay anyway.
        trial = changed(listing, guard="none") if listing.guard == "bootstrap" else listing
        if not _pays(Option.of("", draft_of(session, place.run, trial), gate.name), Option.of("", draft, gate.name)):
            return []
        drafts = draft_of(session, place.run, listing), draft
    else:
        return []
    listed = Option.of("With options that always escalate", drafts[0], gate.name)
    plain = Option.of("With one gate alone", drafts[1], gate.name)
    return [listed, plain] if gate.plain or _pays(listed, plain) else []


def _pays(listed: Option, plain: Option) -> bool:
    return bool(listed.gate.escalate) and listed.handled >= plain.handled + _PAYS
