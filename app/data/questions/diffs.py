"""How two questions, or two question sets, differ, word by word."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum, auto

from app.core.db.tables.projects import QuestionSet
from app.core.kit.wording import text
from jevboard.evals.questions import Question, label_name

# Matching is quadratic, so past this many pairs of words a change is shown as one replacement.
_MOST_PAIRS = 250_000


class Edit(StrEnum):
    SAME = auto()
    REMOVED = auto()
    ADDED = auto()


@dataclass(frozen=True)
class Piece:
    kind: Edit
    text: str


@dataclass(frozen=True)
class PartDiff:
    """`part` is `type`, `instructions`, `levels`, `order of options`, `option NAME` or `criteria NAME`."""

    part: str
    pieces: list[Piece]


@dataclass(frozen=True)
class SetDiff:
    """From the set `against` to the other. `questions` has the parts that differ, of added or removed ones too."""

    against: int
    question_set_id: int
    models: tuple[str | None, str | None]
    added: list[str]
    removed: list[str]
    unchanged: list[str]
    questions: dict[str, list[PartDiff]]


def set_diff(before: QuestionSet, after: QuestionSet) -> SetDiff:
    a, b = before.questions, after.questions
    parts = {qid: question_diff(a.get(qid), b.get(qid)) for qid in a | b}
    return SetDiff(
        against=before.id,
        question_set_id=after.id,
        models=(before.model, after.model),
        added=[qid for qid in b if qid not in a],
        removed=[qid for qid in a if qid not in b],
        unchanged=[qid for qid in parts if not parts[qid]],
        questions={qid: parts[qid] for qid in parts if parts[qid]},
    )


def question_diff(a: Question | None, b: Question | None, *, ordered: bool = True) -> list[PartDiff]:
    before, after = _parts(a), _parts(b)
    if ordered and a and b and a["type"] == b["type"] == "choice":
        before["order of options"] = ", ".join(name for name in a["criteria"] if name in b["criteria"])
        after["order of options"] = ", ".join(name for name in b["criteria"] if name in a["criteria"])
    return [
        PartDiff(part, word_diff(before.get(part, ""), after.get(part, "")))
        for part in before | after
        if before.get(part) != after.get(part)
    ]


def word_diff(before: str, after: str) -> list[Piece]:
    """Split two texts into pieces. Those that are not added spell `before`, and those not removed spell `after`."""
    a, b = _words(before), _words(after)
    head = _common_start(a, b)
    tail = _common_start(a[head:][::-1], b[head:][::-1])
    old, new = a[head : len(a) - tail], b[head : len(b) - tail]
    spans: list[tuple[Edit, list[str]]] = [(Edit.SAME, a[:head])]
    if len(old) * len(new) > _MOST_PAIRS:
        spans += [(Edit.REMOVED, old), (Edit.ADDED, new)]
    else:
        for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            spans += [(Edit.SAME, old[i:j])] if tag == "equal" else [(Edit.REMOVED, old[i:j]), (Edit.ADDED, new[k:m])]
    spans.append((Edit.SAME, a[len(a) - tail :]))
    return [Piece(kind, "".join(words)) for kind, words in spans if words]


def _common_start(a: list[str], b: list[str]) -> int:
    """Count the words that both lists begin with."""
    return next((i for i, (one, other) in enumerate(zip(a, b, strict=False)) if one != other), min(len(a), len(b)))


def _words(sentence: str) -> list[str]:
    """Split into words and signs, each with the space before it, so that a run of changed words is one piece."""
    return re.findall(r"\s*(?:\w+|[^\w\s]|\Z)", sentence)[:-1]


def _parts(question: Question | None) -> dict[str, str]:
    if question is None:
        return {}
    parts = {"type": question["type"], "instructions": text(question.get("instructions") or "")}
    criteria = question.get("criteria") or {}
    if isinstance(criteria, list):
        return parts | {"levels": " < ".join(map(label_name, criteria))}
    noun = "option" if question["type"] == "choice" else "criteria"
    return parts | {f"{noun} {name}": text(about or "(no description)") for name, about in criteria.items()}
