"""From the answers that several annotators gave a row to its labels."""

from collections.abc import Iterable
from typing import Any

from jevboard.formats.headings import LABELS_PREFIX
from jevboard.formats.problems import Findings, quoted
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import text_of


class Annotated(dict[str, Any]):
    """A record that a person has submitted. Where it lacks a label, they ticked nothing: that is an empty list."""

    def get(self, key: str, default: Any = None, /) -> Any:
        return super().get(key, [] if key.startswith(LABELS_PREFIX) else default)


def agreed(votes: Iterable[tuple[str, Any]], line: int, findings: Findings) -> dict[str, Any]:
    """Return a label for each question that has votes. It is empty where the votes differ."""
    answers: dict[str, dict[str, Any]] = {}
    for question, vote in votes:
        if not is_empty(vote) and vote != []:
            same = sorted(map(text_of, vote if isinstance(vote, list) else [vote]))
            answers.setdefault(question, {})[text_of(same)] = vote
    labels = {}
    for question, distinct in answers.items():
        if len(distinct) > 1:
            findings.count(f"Annotators disagree on {quoted(question)}, and the conflict leaves it unlabeled", line)
        labels[LABELS_PREFIX + question] = next(iter(distinct.values())) if len(distinct) == 1 else None
    return labels
