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
    """From the rows that each of a question's labels has, the doubtful labels, each with the end of a sentence.

    >>> doubts({"billing": 40, "tech": 30, "biling": 1, "legal": 2})
    {'biling': 'is spelled nearly like "billing"', 'legal': 'is far rarer than the others'}
    """
    answers = {name: rows for name, rows in counts.items() if yes_no_word(name) is not None}
    mostly_answers = len(answers) > 1 and sum(answers.values()) >= _OUTNUMBERED * (
        sum(counts.values()) - sum(answers.values())
    )
    ranked = sorted(counts, key=lambda name: -counts[name])
    found = {}
    for place, name in enumerate(ranked):
        rows, commoner = counts[name], ranked[:place]
        others = [counts[other] for other in ranked if other != name and counts[other]]
        if like := _like(name, commoner, [one for one in commoner if rows <= max(1, counts[one] / _OUTNUMBERED)]):
            found[name] = f"is spelled nearly like {quoted(like)}"
        elif name not in answers and (mostly_answers or (len(answers) > 1 and rows == 1 and len(counts) == 3)):
            found[name] = "is neither yes nor no, as the others are"
        elif 0 < rows <= _RARE_ROWS and others and rows * _RARER <= median(others):
            found[name] = "is far rarer than the others"
    return {name: found[name] for name in counts if name in found}


def _like(name: str, commoner: list[str], outnumbering: list[str]) -> str | None:
    if same := next((other for other in commoner if _letters(other) == _letters(name) != ""), None):
        return same
    # "tier 1" and "tier 2" differ on purpose, and so do "relevant" and "irrelevant".
    rivals = [
        other
        for other in outnumbering
        if re.findall(r"\d", other) == re.findall(r"\d", name) and not _is_prefixed(fold(other), fold(name))
    ]
    return closest(name, rivals, 0.75 if len(name) < 10 else 0.88)


def _letters(name: str) -> str:
    return re.sub(r"(?<=[^\W\d])[\s_.-]+|[!?]", "", fold(name))


def _is_prefixed(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return long.endswith(short) and len(long) - len(short) > 1
