"""Labels that may be slips: spelled nearly like another, or far rarer than the rest."""

import re
from collections.abc import Mapping
from statistics import median

from jevboard.formats.problems import closest, quoted
from jevboard.formats.spelling import fold, yes_no_word

_RARE_ROWS = 3
_RARER = 10  # times, than the middle one of the other labels
_OUTNUMBERED = 4  # times, by the label that it is spelled like


def doubts(counts: Mapping[str, int]) -> dict[str, str]:
    """Find a question's doubtful labels from their row counts. Each comes with the end of a sentence that says why.

    >>> doubts({"billing": 40, "tech": 30, "biling": 2, "legal": 1})
    {'biling': 'is spelled nearly like "billing"', 'legal': 'is far rarer than the others'}
    """
    answers = {name for name in counts if yes_no_word(name) is not None}
    strangers = sum(rows for name, rows in counts.items() if name not in answers)
    yes_or_no = len(answers) > 1 and strangers <= max(1, (sum(counts.values()) - strangers) / _OUTNUMBERED)
    ranked = sorted(counts, key=lambda name: -counts[name])
    spellings: dict[str, str] = {}
    found = {}
    for place, name in enumerate(ranked):
        rows, first = counts[name], spellings.setdefault(_letters(name), name)
        outnumbering = [other for other in ranked[:place] if rows <= max(1, counts[other] / _OUTNUMBERED)]
        others = [counts[other] for other in ranked if other != name and counts[other]]
        if like := first if first != name else _slip_for(name, outnumbering):
            found[name] = f"is spelled nearly like {quoted(like)}"
        elif yes_or_no and name not in answers:
            found[name] = "is not yes or no, unlike the others"
        elif 0 < rows <= _RARE_ROWS and others and rows * _RARER <= median(others):
            found[name] = "is far rarer than the others"
    return found


def _slip_for(name: str, commoner: list[str]) -> str | None:
    like = closest(name, commoner, 0.75 if len(name) < 10 else 0.88)
    # "tier 1" and "tier 2" differ on purpose, and so do "relevant" and "irrelevant".
    if like is None or re.findall(r"\d", like) != re.findall(r"\d", name) or _is_prefixed(fold(like), fold(name)):
        return None
    return like


def _letters(name: str) -> str:
    return re.sub(r"(?<=[^\W\d])[\s_.-]+|[!?]", "", fold(name))


def _is_prefixed(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return long.endswith(short) and len(long) - len(short) > 1
