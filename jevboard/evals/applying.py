"""Applying a thresholds file to one reply: act on it, or hand the row to a person.

`tests/evals/applying.json` holds the cases that this, and every client, must decide alike.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Any, Literal, TypeVar

from jevboard.evals.contract import Document, FileGate, answered_by, gates_in
from jevboard.evals.questions import COMPOSITE, Question, label_name
from jevboard.evals.scoring import Scorer, Unusable, confidence_of

T = TypeVar("T")

_MOST_LEVELS = 10  # that Jev takes in a Score
# A row follows the first of these kinds that its file has.
_LEADS = {"composite": 0, "choice": 1, "score": 1, "noul": 2, "yes": 3}


class Reason(StrEnum):
    """The first that applies is given. Only the last acts."""

    NO_THRESHOLDS = "no_thresholds"
    MODEL_CHANGED = "model_changed"
    UNANSWERED = "unanswered"
    NO_GATE = "no_gate"
    ALWAYS_ESCALATE = "always_escalate"
    BELOW_GATE = "below_gate"
    CONFIDENT = "confident"


@dataclass(frozen=True)
class QuestionDecision:
    """`yes_at` is the strictest precision whose cut-point a Noul's P(yes) reaches."""

    act: bool
    reason: Reason
    confidence: float | None
    yes_at: float | None


@dataclass(frozen=True)
class Decision:
    """`answers` has the prediction of each usable answer, and `questions` every question that the file names."""

    act: bool
    reason: Reason
    revision: int | None
    answers: dict[str, Any]
    questions: dict[str, QuestionDecision]


def decide(document: Document | None, reply: Any, on_model_change: Literal["warn", "escalate"] = "warn") -> Decision:
    """`document` is a valid file, or None for none. `reply` is Jev's JSON, and may be anything at all.

    >>> gate = {"type": "choice", "threshold": 0.8}
    >>> file = {"model": "jev-latest", "questions": {"team": gate}}
    >>> decision = decide(file, {"answers": {"team": {"choice": "billing", "confidence": 0.8}}})
    >>> decision.act, decision.answers
    (True, {'team': 'billing'})
    """
    if document is None:
        return Decision(False, Reason.NO_THRESHOLDS, None, {}, {})
    policy = document.get("policy", {})
    file = document | {"questions": document["questions"] | policy.get("questions", {})}
    if "composite" in policy:
        file["composite"] = policy["composite"]
    changed = on_model_change == "escalate" and _model_changed(document, _member(reply, "model"))

    def judge(ids: list[str], gate: Mapping[str, Any] | None) -> Reason:
        if changed:
            return Reason.MODEL_CHANGED
        if any(qid not in answers for qid in ids):
            return Reason.UNANSWERED
        if gate is None:
            return Reason.NO_GATE
        if any(label_name(answers[qid]) in map(label_name, policy.get("escalate", {}).get(qid, ())) for qid in ids):
            return Reason.ALWAYS_ESCALATE
        return Reason.CONFIDENT if min(confidences[qid] for qid in ids) >= gate["threshold"] else Reason.BELOW_GATE

    answers: dict[str, Any] = {}
    confidences: dict[str, float] = {}
    questions = {}
    for qid, kind in _kinds(file).items():
        answer, reached = _member(_member(reply, "answers"), qid), []
        scorer = Scorer(file.get("definitions", {}).get(qid) or _undefined(kind, answer))
        try:
            reading = scorer.read(answer)
        except Unusable:
            pass
        else:
            answers[qid], confidences[qid] = scorer.labels[reading.predicted], confidence_of(scorer.kind, reading.value)
            reached = [cut["target"] for cut in file.get("yesAt", {}).get(qid, ()) if reading.value >= cut["threshold"]]
        own = judge([qid], file["questions"].get(qid))
        questions[qid] = QuestionDecision(
            own is Reason.CONFIDENT, own, confidences.get(qid), max(reached, default=None)
        )

    ids, names = row_questions(file), _leading_names(file)
    if names == [COMPOSITE] or not names:
        reason = judge(ids, file.get("composite"))
    else:
        reason = min((questions[qid].reason for qid in names), key=list(Reason).index)
    return Decision(reason is Reason.CONFIDENT, reason, file.get("provenance", {}).get("revision"), answers, questions)


def leading_gates(document: Document) -> list[FileGate]:
    """The gates that a row must pass, leaving `policy` aside. With none, no row acts.

    That is the composite; else the gate of the only Choice or Score question; else, among Nouls alone, each one's.
    """
    names = _leading_names(document)
    return [gate for gate in gates_in(document) if gate.name in names]


def leading_first(gates: Iterable[T], kind_of: Callable[[T], str] = attrgetter("type")) -> list[T]:
    """Gates of any shape, with those that a row follows first and the yes cut-points last."""
    return sorted(gates, key=lambda gate: _LEADS[kind_of(gate)])


def row_questions(document: Document) -> list[str]:
    """The questions whose answers decide a row."""
    if "composite" in document:
        return list(document["composite"]["questions"])
    ranks = {qid: _LEADS[kind or "choice"] for qid, kind in _kinds(document).items()}
    return [qid for qid, rank in ranks.items() if rank == min(ranks.values())]


def _leading_names(document: Document) -> list[str]:
    if "composite" in document:
        return [COMPOSITE]
    ids, gates = row_questions(document), document["questions"]
    if all(qid in gates for qid in ids) and (len(ids) == 1 or all(gates[qid]["type"] == "noul" for qid in ids)):
        return ids
    return []


def _kinds(document: Document) -> dict[str, str | None]:
    """Every question that a file names. One that only its composite names has no known type."""
    kinds: dict[str, str | None] = dict.fromkeys(document.get("composite", {}).get("questions", ()))
    kinds |= dict.fromkeys(document.get("yesAt", ()), "noul")
    return kinds | {
        qid: entry["type"] for qid, entry in (document["questions"] | document.get("definitions", {})).items()
    }


def _undefined(kind: str | None, answer: Any) -> Question:
    """A stand-in for a definition that the file lacks: any option is allowed, and a level is its number."""
    if kind == "noul":
        return {"type": kind}
    if kind == "score" or (kind is None and _member(answer, "score") is not None):
        return {"type": "score", "criteria": range(_MOST_LEVELS)}
    probabilities = _member(answer, "probabilities")
    return {
        "type": "choice",
        "criteria": [_member(answer, "choice"), *(probabilities if isinstance(probabilities, dict) else ())],
    }


def _model_changed(document: Document, model: Any) -> bool:
    """A reply that names no version, or only echoes the requested name, shows no change."""
    versions = answered_by(document)
    return bool(versions and model) and isinstance(model, str) and model not in (*versions, document["model"])


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
