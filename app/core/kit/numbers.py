"""Numbers as people type them into a page. One that could mean two things is refused with both."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from app.core.kit.inputs import text_of
from jevboard.errors import InputError

MOST = 1e12

_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[., '’])(\d{2,3}(?P=mark))*\d{3})((?!(?P=mark))[.,](?P<rest>\d*))?"
)
_SUFFIXES = {"k": 1_000, "m": 1_000_000}


def amount(typed: str, label: str, *, whole: bool = False) -> float:
    """Read money, or with `whole` a count. Pages write a thousand as 1,000, so that is never read as 1.

    >>> [amount(typed, "The cost") for typed in ("50,000", "50 000", "50k", "$0.40", "0,40 €", "1.200,50")]
    [50000.0, 50000.0, 50000.0, 0.4, 0.4, 1200.5]
    """
    text = _tidy(typed).removeprefix("usd").removesuffix("usd").strip("$€£ ")
    scale = _SUFFIXES.get(text[-1:], 1)
    text = text[:-1].rstrip() if scale > 1 else text
    if grouped := _GROUPED.fullmatch(text):
        digits = text[: grouped.end("whole")].replace(grouped["mark"], "")
        if re.fullmatch(r"\d+\.\d+", text) and (scale > 1 or not whole):
            suffix, small = _tidy(typed)[-1] * (scale > 1), amount_as_typed(float(text))
            raise InputError(f"{label} could be read in two ways. Type {digits}{suffix} or {small}{suffix}.")
        text = f"{digits}.{grouped['rest'] or 0}"
    number = _decimal(text)
    if number is None or number * scale > MOST or (whole and number * scale % 1):
        raise InputError(f"{label} must be a {'whole ' * whole}number of 0 or more, not {typed.strip()[:40]!r}.")
    return float(number * scale)


def amount_in(form: Mapping[str, Any], name: str, label: str, *, whole: bool = False) -> float | None:
    """Read an amount from a form's field, or give None where it is blank."""
    return amount(text, label, whole=whole) if (text := text_of(form, name).strip()) else None


def amount_as_typed(value: float) -> str:
    """Write what `amount` reads back as exactly this value."""
    text = format(Decimal(repr(abs(value))).normalize(), "f")
    return text + "0" * bool(_GROUPED.fullmatch(text))


def share(typed: str, label: str, *, zero: bool = False, whole: bool = True, one: float = 1.0) -> float:
    """Read 95, 95%, 95,5 or 0.95. Without the sign, a number under 1 is a fraction, and 1 itself means `one`."""
    text = _tidy(typed)
    if (number := _decimal(text.removesuffix("%").rstrip())) is not None:
        value = float(number / 100) if number > 1 or text.endswith("%") else one if number == 1 else float(number)
        if 0 < value < 1 or (zero and value == 0) or (whole and value == 1):
            return value
    limits = f"{'from' if zero else 'over'} 0 and {'up to' if whole else 'under'} 100"
    raise InputError(f"{label} must be a percentage {limits}, not {typed.strip()[:40]!r}.")


def shares(typed: str, label: str) -> list[float]:
    """Read a list, in which a comma may part two shares or mark the decimals of one.

    >>> shares("97,5", "A precision"), shares("0.9,0.7; 80 %", "A precision")
    ([0.975], [0.9, 0.7, 0.8])
    """
    found = []
    for word in _tidy(typed).replace(" %", "%").replace("%", "% ").replace(";", " ").split():
        parts = word.strip(",").split(",")
        if "." not in word and len(parts) == 2 and (parts[0] == "0" or len(parts[1].rstrip("%")) == 1):
            parts = [",".join(parts)]
        elif "." not in word and len(parts) > 1 and (len(parts) == 2 or min(map(len, parts)) < 2):
            raise InputError(
                f"{label} of {word[:40]!r} could be read in two ways. Put a space after a comma that parts two, "
                "as in 90, 70, and write decimals with a point, as in 99.95."
            )
        found += [share(part, label) for part in parts if part]
    return found


def share_as_typed(value: float) -> str:
    """Write what `share` reads back as exactly this value."""
    percent = format((Decimal(repr(value)) * 100).normalize(), "f")
    return percent + "%" * (0 < value <= 0.01)


def _tidy(typed: str) -> str:
    """Turn full-width digits and no-break spaces into plain ones."""
    return unicodedata.normalize("NFKC", typed).strip().lower()


def _decimal(text: str) -> Decimal | None:
    text = text.replace(",", ".")
    return Decimal(text) if len(text) < 400 and _PLAIN.fullmatch(text) else None
