"""A goal as people type it, and as a page's URL carries it: shares are percentages."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from app.gates.explorer import Focus
from app.kit.inputs import invalid, text_of, validate
from jevboard.errors import InputError
from jevboard.evals.goals import Goal

OWN_TARGET = "target."
AIMS = ("target_accuracy", "max_escalation", "yes_precision")

_COUNTS = {"resamples": "Resamples", "tolerance": "Tolerance", "seed": "Seed"}
_PRICES = {"volume": "Rows a month", "wrong_cost": "A wrong answer's cost", "escalation_cost": "An escalation's cost"}
_LABELS = _COUNTS | {"certify": "The confidence level", "holdout": "The share held out", "guard": "The guard"}


def share(typed: str, label: str, *, zero: bool = False, whole: bool = True, one: float = 1.0) -> float:
    """95, 95%, 95,5 or 0.95. Without the sign, a number under 1 is a fraction, and 1 itself means `one`."""
    text = typed.strip()
    try:
        number = Decimal(text.removesuffix("%").strip().replace(",", "."))
        value = float(number / 100) if number > 1 or text.endswith("%") else one if number == 1 else float(number)
    except ArithmeticError:
        value = -1.0
    if not (0 < value < 1 or (zero and value == 0) or (whole and value == 1)):
        limits = f"{'from' if zero else 'over'} 0 and {'up to' if whole else 'under'} 100"
        raise InputError(f"{label} must be a percentage {limits}, not {text[:40]!r}.")
    return value


def as_typed(value: float) -> str:
    """What `share` reads back as exactly this value."""
    percent = format((Decimal(repr(value)) * 100).normalize(), "f")
    return percent + "%" * (0 < value <= 0.01)


def goal_from(fields: Mapping[str, Any]) -> Goal:
    """The form's `aim` says which of its two main fields counts. A link need not have one."""
    typed = {name: text for name in fields if (text := text_of(fields, name).strip())}
    aim = typed.get("aim") or next((name for name in AIMS if name in typed), AIMS[0])
    if aim not in AIMS or aim not in typed:
        wanted = {"max_escalation": "a maximum escalation, such as 30", "yes_precision": "a yes precision, such as 90"}
        raise InputError(f"Enter {wanted.get(aim, 'a target accuracy, such as 95')}.")
    goal: dict[str, Any] = {name: typed[name] for name in ("guard", *_COUNTS) if name in typed}
    goal["yes_precision"] = [share(each, "A yes precision") for each in _listed(typed.get("yes_precision", ""))]
    if aim == "target_accuracy":
        goal[aim] = share(typed[aim], "The target accuracy")
    if aim == "max_escalation":
        goal[aim] = share(typed[aim], "The maximum escalation", zero=True, one=0.01)
    elif "certify" in typed:
        goal["certify"] = share(typed["certify"], _LABELS["certify"], whole=False, one=0.01)
    if aim != "yes_precision":
        own = {name.removeprefix(OWN_TARGET): text for name, text in typed.items() if name.startswith(OWN_TARGET)}
        goal["targets"] = {qid: share(text, f"The target for {qid}") for qid, text in own.items()}
    if "holdout" in typed and typed.get("guard", "holdout") == "holdout":
        goal["holdout"] = share(typed["holdout"], _LABELS["holdout"], whole=False, one=0.01)
    try:
        return Goal.model_validate(goal)
    except ValidationError as error:
        labelled = (each | {"loc": [_LABELS.get(str(part), part) for part in each["loc"]]} for each in error.errors())
        raise invalid(labelled) from None


def fields_of(goal: Goal) -> dict[str, str]:
    """The shortest fields that `goal_from` makes this goal of."""
    stated = {name: value for name, value in goal.stated().items() if value != Goal.model_fields[name].default}
    fields = {name: str(value) for name, value in stated.items() if name in ("guard", *_COUNTS)}
    shares = {name: as_typed(stated[name]) for name in (*AIMS[:2], "certify", "holdout") if name in stated}
    if goal.yes_precision:
        shares["yes_precision"] = ", ".join(map(as_typed, goal.yes_precision))
    return shares | {OWN_TARGET + qid: as_typed(target) for qid, target in goal.targets.items()} | fields


def has_goal(fields: Mapping[str, Any]) -> bool:
    return any(name in fields for name in ("aim", *AIMS))


def focus_from(fields: Mapping[str, Any]) -> Focus:
    given: dict[str, Any] = {name: text_of(fields, name) or None for name in ("gate", "slice")}
    if threshold := text_of(fields, "threshold").strip():
        given["threshold"] = _threshold(threshold)
    for name, label in _PRICES.items():
        if text := text_of(fields, name).strip():
            given[name] = _amount(text, label)
    return validate(Focus, given)


def focus_fields(focus: Focus) -> dict[str, str]:
    given = focus.model_dump(exclude_none=True)
    return {name: value if isinstance(value, str) else repr(value).removesuffix(".0") for name, value in given.items()}


def _listed(text: str) -> list[str]:
    return text.replace(" %", "%").replace(",", " ").replace(";", " ").split()


def _threshold(text: str) -> float:
    try:
        return share(text, "", zero=True)
    except InputError:
        raise InputError(f"A gate must be a confidence from 0 to 1, such as 0.8, not {text[:40]!r}.") from None


def _amount(text: str, label: str) -> float:
    """50000, 50,000, $0.40 or 0,40: a comma separates thousands only where three digits follow it."""
    whole, *parts = text.strip("$€£ ").replace(" ", "").split(",")
    thousands = whole != "0" and all(len(part.partition(".")[0]) == 3 for part in parts)
    try:
        amount = float(("" if thousands else ".").join([whole, *parts]))
    except ValueError:
        amount = -1.0
    if not 0 <= amount <= 1e12:
        raise InputError(f"{label} must be a number of 0 or more, not {text[:40]!r}.")
    return amount
