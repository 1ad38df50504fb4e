"""Questions in Jev's wire shape (`type`, `instructions`, `criteria`), their labels and their token budget."""

import json
from collections.abc import Iterable
from typing import Any

Question = dict[str, Any]
Questions = dict[str, Question]
Lists = dict[str, list[str]]  # by question, the names of the answers that always escalate

DEFAULT_MODEL = "jev-latest"
COMPOSITE = "_row"
NONE_OF_THESE = "(none of these)"  # the label of a row that no option fits, so that every answer to it is wrong

TOKEN_BUDGET = 32_000  # the state plus the longest question
REQUEST_BUDGET = 64_000  # the state plus all questions
CHARS_PER_TOKEN = 4
TOKENS_A_CALL = 300  # what Jev meters on top of the text
NEAR_SHARE = 0.9
PRICE_PER_MILLION = 0.042


def labels_of(question: Question) -> list[Any]:
    """Return every answer that the question can have, in order."""
    return [False, True] if question["type"] == "noul" else list(question["criteria"])


def golds_of(question: Question) -> list[Any]:
    """Return every label that a row can have: the answers, then NONE_OF_THESE for a Choice with no option of that name.

    Outcomes hold indexes into this list, and those are stored.
    """
    labels = labels_of(question)
    if question["type"] != "choice" or any(map(is_none_of_these, labels)):
        return labels
    return [*labels, NONE_OF_THESE]


def is_none_of_these(label: Any) -> bool:
    return isinstance(label, str) and " ".join(label.split()).casefold() == NONE_OF_THESE


def label_name(label: Any) -> str:
    """Return a label as people read it: yes or no for a Noul, JSON for a structured level."""
    if isinstance(label, bool):
        return "yes" if label else "no"
    return label if isinstance(label, str) else json.dumps(label, ensure_ascii=False)


def label_names(question: Question) -> list[str]:
    return [label_name(label) for label in labels_of(question)]


def labels_named(question: Question, names: Iterable[str]) -> list[Any]:
    return [label for label in labels_of(question) if label_name(label) in names]


def gold_names(question: Question) -> list[str]:
    return [label_name(label) for label in golds_of(question)]


def same_labels(a: Questions, b: Questions) -> bool:
    """Say whether two sets of questions take the same labels, whatever their wording and the order of their options."""

    def labels(question: Question) -> tuple[str, list[str]]:
        return question["type"], (sorted if question["type"] == "choice" else list)(label_names(question))

    return a.keys() == b.keys() and all(labels(a[qid]) == labels(b[qid]) for qid in a)


def gated_ids(questions: Questions) -> list[str]:
    """Return the Choice and Score questions, which readers gate a row on."""
    return sorted(qid for qid, question in questions.items() if question["type"] != "noul")


def json_chars(value: Any) -> int:
    """Return a value's size as Jev sees it: a string as it is, and anything else as JSON."""
    return len(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def estimated_tokens(chars: int) -> int:
    """Return the input tokens of a call whose state and questions have this size."""
    return TOKENS_A_CALL + -(-chars // CHARS_PER_TOKEN)


def near_budget_chars(questions: Iterable[Question]) -> int:
    """Return the state size from which a call with these questions is within 10% of a token budget."""
    sizes = [json_chars(question) for question in questions]
    room = NEAR_SHARE * CHARS_PER_TOKEN
    return min(round(TOKEN_BUDGET * room) - max(sizes, default=0), round(REQUEST_BUDGET * room) - sum(sizes))
