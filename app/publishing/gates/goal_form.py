"""A goal as people type it, and as a page's URL carries it: shares are percentages."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from app.core.kit import wording
from app.core.kit.inputs import text_of, validate
from app.core.kit.lists import lists_as_typed, lists_typed
from app.core.kit.numbers import amount, amount_as_typed, share, share_as_typed, shares
from app.publishing.gates.explorer import Focus
from jevboard.errors import InputError
from jevboard.evals.goals import Goal

OWN_TARGET, BY_HAND = "target.", "threshold."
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
    "system_target": partial(share, label="The target for the whole"),
}


def goal_from(fields: Mapping[str, Any]) -> Goal:
    """Read a goal from a form or a link. A form's `aim` says which of its two main fields counts."""
    typed = {name: text for name in fields if (text := text_of(fields, name).strip())}
    aim = typed.get("aim") or next((name for name in AIMS if name in typed), AIMS[0])
    if aim not in AIMS or aim not in typed:
        wanted = {"max_escalation": "a maximum escalation, such as 30", "yes_precision": "a yes precision, such as 90"}
        raise InputError(f"Enter {wanted.get(aim, 'a target accuracy, such as 95')}.")
    goal: dict[str, Any] = {name: typed[name] for name in ("guard", *_COUNTS) if name in typed}
    goal["yes_precision"] = shares(typed.get("yes_precision", ""), "A yes precision")
    goal["thresholds"] = {name: _cut(text) for name, text in _named(typed, BY_HAND).items()}
    if "resamples" in typed:
        goal["resamples"] = amount(typed["resamples"], "Resamples", whole=True)
    if aim == "target_accuracy":
        goal[aim] = share(typed[aim], "The target accuracy")
    if aim == "max_escalation":
        goal[aim] = share(typed[aim], "The maximum escalation", zero=True, one=0.01)
    elif "certify" in typed:
        goal["certify"] = share(typed["certify"], "The confidence level", whole=False, one=0.01)
    if aim != "yes_precision":
        own = _named(typed, OWN_TARGET)
        goal["targets"] = {qid: share(text, f"The target for {wording.gate_name(qid)}") for qid, text in own.items()}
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
    if goal.listed_from:
        aims["listed_from"] = " ".join(map(str, goal.listed_from))
    aims |= {OWN_TARGET + name: share_as_typed(target) for name, target in goal.targets.items()}
    return aims | {BY_HAND + name: amount_as_typed(each) for name, each in goal.thresholds.items()} | fields


def has_goal(fields: Mapping[str, Any]) -> bool:
    return any(name in fields for name in ("aim", *AIMS))


def focus_from(fields: Mapping[str, Any]) -> tuple[Focus, dict[str, str]]:
    """Read the focus, and give the reason for each field that is unreadable. One mistake must not cost the page."""
    given: dict[str, Any] = {name: text_of(fields, name) or None for name in ("gate", "slice")}
    mistakes = {}
    for name, read in _READERS.items():
        if text := text_of(fields, name).strip():
            try:
                given[name] = read(text)
            except InputError as error:
                mistakes[name] = error.detail
    if "fallback_baseline_id" in given:  # the form keeps an accuracy that was typed before the baseline was chosen
        given.pop("fallback_accuracy", None)
    return validate(Focus, given), mistakes


def focus_fields(focus: Focus) -> dict[str, str]:
    given = focus.model_dump(exclude_none=True)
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


def _named(typed: dict[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): text for name, text in typed.items() if name.startswith(prefix)}


def _cut(text: str) -> float:
    try:
        return share(text, "", zero=True)
    except InputError:
        raise InputError(f"A gate must be a confidence from 0 to 1, such as 0.8 or 80%, not {text[:40]!r}.") from None
