"""Numbers and values as people read them. Each function that is defined here is a template filter."""

import json
from datetime import datetime
from typing import Any

from app.core.db.tables.base import now
from jevboard.evals.intervals import Range
from jevboard.evals.questions import COMPOSITE

NOTHING = "–"


def percent(share: float | None, decimals: int = 1) -> str:
    """Write a share as a percentage. Only all is 100%, and only none is 0%."""
    if share is None:
        return NOTHING
    step = 10.0**-decimals
    value = min(max(share * 100, step), 100 - step) if 0 < share < 1 else share * 100
    return f"{value:.{decimals}f}%"


def target(share: float | None) -> str:
    """Write a percentage that someone typed, with no more digits than it has."""
    return NOTHING if share is None else f"{share * 100:g}%"


def span(limits: Range, decimals: int = 1) -> str:
    return f"{percent(limits[0], decimals)[:-1]}–{percent(limits[1], decimals)}"


def number(value: float | None, decimals: int = 0) -> str:
    return NOTHING if value is None else f"{value:,.{decimals}f}"


def cut(threshold: float | None) -> str:
    """Write a threshold with every digit that it was published with, and at least two."""
    if threshold is None:
        return NOTHING
    return f"{threshold:.2f}" if round(threshold, 2) == threshold else repr(float(threshold))


def dollars(amount: float | None) -> str:
    if amount is None:
        return NOTHING
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def count(amount: int, noun: str, plural: str | None = None) -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 1:
        return "under 1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms"
    for size, unit, below in ((1, "s", 90), (60, "min", 90 * 60), (3600, "h", 48 * 3600)):
        if seconds < below:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"


def ago(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    if seconds < -1:
        return f"in {duration(-seconds)}"
    return "just now" if seconds < 60 else f"{duration(max(seconds, 90))} ago"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def gate_name(name: str) -> str:
    return "Whole row" if name == COMPOSITE else name


def happening(name: str) -> str:
    """Say the name of an event or of an entry in the activity, such as `audit_plan.set`, in words."""
    said = name.replace("thresholds", "gates").replace("config.", "project file.")
    return said.replace(".", " ").replace("_", " ").capitalize()


def kind_name(kind: str) -> str:
    return "Yes/no" if kind == "noul" else kind.capitalize()


def text(value: Any, indent: int | None = None) -> str:
    """Write a state or any other JSON value: a string as it is, the rest as JSON in its own order."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def gist(state: Any, most: int = 160) -> str:
    """Give one line of a state: an object's values, without its keys."""
    line = " · ".join(map(text, state.values())) if isinstance(state, dict) else text(state)
    return line if len(line) <= most else line[: most - 1] + "…"
