"""The ways in which people type one name, one number, or yes and no."""

import json
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

# Spreadsheets write TRUE and FALSE in the language that they run in.
_YES_NO = {
    **dict.fromkeys(["yes", "y", "true", "t", "on", "✓", "✔"], True),
    **dict.fromkeys(["ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "verdadero", "vero", "waar"], True),
    **dict.fromkeys(["no", "n", "false", "f", "off", "✗", "✘"], False),
    **dict.fromkeys(["nein", "nee", "non", "não", "falsch", "faux", "falso", "onwaar"], False),
}
# What R, pandas, spreadsheets and databases write in an empty cell.
MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
# A comma before exactly three digits may mark thousands, so "1,000" is left as text.
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]{1,30}|,(?![0-9]{3}$)[0-9]{1,30})?")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


def trim(text: str) -> str:
    return (text if text.isascii() else text.translate(_INVISIBLE)).strip()


def fold(text: str) -> str:
    """Remove what does not matter in a name: letter case, outer spaces and how accents are composed."""
    return unicodedata.normalize("NFC", trim(text).replace("\xa0", " ").casefold())


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def is_missing(cell: Any) -> bool:
    return type(cell) is str and len(cell) < 20 and fold(cell) in MISSING_WORDS


def number_of(value: Any) -> Decimal | None:
    text = trim(text_of(value))
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def yes_no_word(value: Any) -> bool | None:
    return _YES_NO.get(fold(text_of(value)))


def yes_no(value: Any) -> bool | None:
    number = number_of(value)
    return bool(number) if number in (0, 1) else yes_no_word(value)


def meaning(value: Any) -> str:
    """Return a key that is the same for labels that say the same, such as "Yes" and true, or 3 and "3.0"."""
    text = fold(text_of(value))
    if not _NUMBER.fullmatch(text):
        return str(_YES_NO.get(text, text))
    number = Decimal(text.replace(",", "."))
    return str(bool(number) if number in (0, 1) else number.normalize())


class Names:
    """Finds a name whatever its letter case and outer spaces, unless two names differ only so."""

    def __init__(self, names: Iterable[str]) -> None:
        self._folded: dict[str, list[str]] = {}
        for name in names:
            self._folded.setdefault(fold(name), []).append(name)

    def alike(self, typed: str) -> list[str]:
        return self._folded.get(fold(typed), [])

    def find(self, typed: str) -> str | None:
        alike = self.alike(typed)
        if len(alike) == 1:
            return alike[0]
        return next((name for name in (typed, trim(typed)) if name in alike), None)
