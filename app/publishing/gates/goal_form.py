"""A goal as people type it, and as a page's URL carries it: shares are percentages."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from app.core.kit import wording
from app.core.kit.complaints import for_a_page
from app.core.kit.inputs import text_of, validate
from app.core.kit.lists import lists_as_typed, lists_typed
from app.core.kit.numbers import amount, amount_as_typed, share, share_as_typed, shares
from app.publishing.gates.explorer import Focus
from jevboard.errors import InputError
from jevboard.evals.costs import MistakeCost
from jevboard.evals.goals import Goal

OWN_TARGET, BY_HAND = "target.", "threshold."
GATED, GROUP, MISSED, LOWEST, COST = "gated.", "group.", "missed.", "lowest.", "cost."
NEVER = "never"  # as a group's target, to give it no gate
USUAL_LIMIT = "5"
AIMS = ("target_accuracy", "max_escalation", "yes_precision")

_COUNTS = ("resamples", "tolerance", "seed")
_READERS: dict[str, Callable[[str], float]] = {
    "threshold": lambda text: _cut(text),
    "volume": partial(amount, label="Rows a month", whole=True),
    "wrong_cost": partial(amount, label="A wrong answer's cost"),
    "escalation_cost": partial(amount, label="An escalation's cost"),
    "fallback_accuracy": partial(share, label="The fallback's accuracy", zero=True),
    "fallback_baseline_id": partial(amount, label="The fallback's baseline", whole=True),
    "fallback_cost": partial(amount, label="The fallback's price"),
    "system_target": partial(share, label="The accuracy of the whole"),
}


def goal_from(fields: Mapping[str, Any]) -> Goal:
    """Read a goal from a form or a link. A form's `aim` says which of its two main fields counts."""
    typed = {name: text for name in fields if (text := text_of(fields, name).strip())}
    aim, limits = typed.get("aim") or aim_of(typed), _limits(typed)
    if not (limits if aim == "max_missed" else aim in AIMS and aim in typed):
        wanted = {"max_escalation": "a maximum escalation, such as 30", "yes_precision": "a yes precision, such as 90"}
        raise InputError(f"Enter {wanted.get(aim, 'a target accuracy, such as 95')}.")
    goal: dict[str, Any] = {name: typed[name] for name in ("guard", *_COUNTS) if name in typed}
    goal["yes_precision"] = shares(typed.get("yes_precision", ""), "A yes precision")
    goal["thresholds"] = {name: _cut(text) for name, text in prefixed(typed, BY_HAND).items()}
    goal["min_thresholds"] = {name: _cut(text) for name, text in prefixed(typed, LOWEST).items()}
    if "resamples" in typed:
        goal["resamples"] = amount(typed["resamples"], "Resamples", whole=True)
    if aim == "target_accuracy":
        goal[aim] = share(typed[aim], "The target accuracy")
    if aim == "max_escalation":
        goal[aim] = share(typed[aim], "The maximum escalation", zero=True, one=0.01)
    elif "certify" in typed:
        goal["certify"] = share(typed["certify"], "The confidence level", whole=False, one=0.01)
    if aim in AIMS[:2]:
        own, goal["by"] = prefixed(typed, OWN_TARGET), typed.get("by")
        if goal["by"] and typed.get("groups_of", goal["by"]) == goal["by"]:  # else they are the last choice's groups
            goal["group_targets"] = {name: _group_target(name, text) for name, text in prefixed(typed, GROUP).items()}
        goal["targets"] = {qid: share(text, f"The target for {wording.gate_name(qid)}") for qid, text in own.items()}
    if aim != "yes_precision":
        goal["max_missed"], ticked = limits, list(prefixed(typed, GATED))
        goal["gated"] = ticked and sorted({*ticked, *lists_typed(typed.get("miss_of", "{}"))})
        goal["escalate"], goal["listed_from"] = _escalate(fields, typed), typed.get("listed_from", "").split()
    if "holdout" in typed and typed.get("guard", "holdout") == "holdout":
        goal["holdout"] = share(typed["holdout"], "The share held out", whole=False, one=0.01)
    return validate(Goal, goal)


def fields_of(goal: Goal) -> dict[str, str]:
    """Write a goal as the shortest fields that `goal_from` reads back."""
    stated = {name: value for name, value in goal.stated().items() if value != Goal.model_fields[name].default}
    fields = {name: str(value) for name, value in stated.items() if name in ("guard", *_COUNTS)}
    aims = {name: share_as_typed(stated[name]) for name in (*AIMS[:2], "certify", "holdout") if name in stated}
    if goal.yes_precision:
        aims["yes_precision"] = ", ".join(map(share_as_typed, goal.yes_precision))
    if goal.escalate:
        aims["escalate"] = "auto" if goal.escalate == "auto" else lists_as_typed(goal.escalate)
    if goal.by:
        aims["by"] = goal.by
    aims |= {GATED + qid: "1" for qid in goal.gated}
    aims |= {GROUP + name: share_as_typed(own) if own else NEVER for name, own in goal.group_targets.items()}
    for qid, limits in goal.max_missed.items():
        aims |= {MISSED + lists_as_typed({qid: [name]}): share_as_typed(limit) for name, limit in limits.items()}
    aims |= {LOWEST + name: amount_as_typed(each) for name, each in goal.min_thresholds.items()}
    if goal.listed_from:
        aims["listed_from"] = " ".join(map(str, goal.listed_from))
    aims |= {OWN_TARGET + name: share_as_typed(target) for name, target in goal.targets.items()}
    return aims | {BY_HAND + name: amount_as_typed(each) for name, each in goal.thresholds.items()} | fields


def has_goal(fields: Mapping[str, Any]) -> bool:
    return any(name in ("aim", *AIMS) or name.startswith(MISSED) for name in fields)


def aim_of(fields: Mapping[str, Any]) -> str:
    """Name the main aim of a link, which does not state it."""
    given = [name for name in AIMS[:2] if name in fields] + ["max_missed"] * bool(prefixed(fields, MISSED))
    return next(iter(given), AIMS[2] if AIMS[2] in fields else AIMS[0])


def _limits(typed: dict[str, str]) -> dict[str, dict[str, float]]:
    """Read the limits on misses. `miss_of` is an answer that has just been chosen, and starts at the usual limit."""
    limits: dict[str, dict[str, float]] = {}
    for key, text in ({typed.get("miss_of", "{}"): USUAL_LIMIT} | prefixed(typed, MISSED)).items():
        for qid, names in lists_typed(key).items():
            for name in names:
                limits.setdefault(qid, {})[name] = share(text, f"The limit on misses of {name}", whole=False, one=0.01)
    return limits


def _group_target(name: str, text: str) -> float | None:
    return None if text.lower() == NEVER else share(text, f"The target for {name}")


def answer_in_words(key: str) -> str:
    """Name the answer in the name of a limit's field."""
    try:
        return ", ".join(f"{name} for {qid}" for qid, names in lists_typed(key).items() for name in names)
    except InputError:
        return key


def cost_field(question: str, gold: str | None, predicted: str | None) -> str:
    return COST + json.dumps([question, gold, predicted], separators=(",", ":"))


def mistake_in_words(gold: str | None, predicted: str | None) -> str:
    if gold is None:
        return "Any mistake" if predicted is None else f"Wrongly saying {predicted}"
    return f"Missing {gold}" if predicted is None else f"Taking {gold} for {predicted}"


def _mistake_costs(fields: Mapping[str, Any]) -> list[MistakeCost]:
    """Read the cost of each kind of mistake. `cost_of` and `cost_is` add one."""
    typed = {name: text for name in fields if (text := text_of(fields, name).strip())}
    if ("cost_of" in typed) != ("cost_is" in typed):
        raise InputError("Choose a kind of mistake, and give its cost too.")
    added = {typed["cost_of"]: typed["cost_is"]} if "cost_of" in typed else {}
    costs = []
    for key, text in prefixed(typed | added, COST).items():
        cost = amount(text, "A mistake's cost")
        try:
            question, gold, predicted = json.loads(key)
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{key[:40]!r} is no kind of mistake.") from None
        costs.append(validate(MistakeCost, {"question": question, "gold": gold, "predicted": predicted, "cost": cost}))
    return costs


def focus_from(fields: Mapping[str, Any]) -> tuple[Focus, dict[str, str]]:
    """Read the focus, and give the reason for each field that is unreadable. One mistake must not cost the page."""
    given: dict[str, Any] = {name: text_of(fields, name) or None for name in ("gate", "slice")}
    mistakes = {}
    for name, read in _READERS.items():
        if text := text_of(fields, name).strip():
            try:
                given[name] = read(text)
            except InputError as error:
                mistakes[name] = for_a_page(error)
    try:
        given["mistake_costs"] = _mistake_costs(fields)
    except InputError as error:
        mistakes["mistake_costs"] = for_a_page(error)
        with suppress(InputError):  # the costs that were there before stay
            given["mistake_costs"] = _mistake_costs({name: fields[name] for name in fields if name.startswith(COST)})
    if "fallback_baseline_id" in given:  # the form keeps an accuracy that was typed before the baseline was chosen
        given.pop("fallback_accuracy", None)
    return validate(Focus, given), mistakes


def focus_fields(focus: Focus) -> dict[str, str]:
    given = focus.model_dump(exclude_none=True, exclude={"mistake_costs"})
    given |= {cost_field(each.question, each.gold, each.predicted): each.cost for each in focus.mistake_costs}
    return {name: value if isinstance(value, str) else amount_as_typed(value) for name, value in given.items()}


def _escalate(fields: Mapping[str, Any], typed: dict[str, str]) -> Any:
    """Read the options that always escalate. A link has `auto` or JSON; the form has `list` and ticks `always`."""
    given = typed.get("escalate")
    if given != "list":
        return given if given in (None, "auto") else lists_typed(given or "")
    lists: dict[str, list[str]] = {}
    for ticked in getattr(fields, "getlist", lambda _: [])("always"):
        for qid, names in lists_typed(ticked).items():
            lists.setdefault(qid, []).extend(names)
    return lists or None


def prefixed(typed: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Return the fields whose names have a prefix, without it."""
    return {name.removeprefix(prefix): text for name, text in typed.items() if name.startswith(prefix)}


def _cut(text: str) -> float:
    try:
        return share(text, "", zero=True)
    except InputError:
        raise InputError(f"A gate must be a confidence from 0 to 1, such as 0.8 or 80%, not {text[:40]!r}.") from None
