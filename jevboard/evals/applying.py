"""Applying a thresholds file to one reply: act on it, or hand the row to a person.

`tests/evals/applying.json` holds the cases that this, and every client, must decide alike.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Literal, TypeVar

import numpy as np

from jevboard.evals.contract import (
    Document,
    FileGate,
    gated_in,
    gates_in,
    grouped_by,
    in_force,
    is_paused,
    lists_in,
    measure_of,
    measured_versions,
    promises_in,
    together,
)
from jevboard.evals.groups import field_of, group_name
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.evals.questions import COMPOSITE, Question, label_name
from jevboard.evals.scoring import Scorer, Unusable, confidence_of
from jevboard.evals.versions import is_another_version

T = TypeVar("T")
OnModelChange = Literal["warn", "escalate"]

_MOST_LEVELS = 10  # that Jev takes in a Score
# A row follows the first of these kinds that its file has.
_LEADS = {"composite": 0, "choice": 1, "score": 1, "noul": 2, "missed": 3, "yes": 4}
_POLICY_KEYS = {"escalate", "questions", "composite", "paused", "gated", "by", "groups", "missed"}


class Reason(StrEnum):
    """The first that applies is given. Only the last acts."""

    NO_THRESHOLDS = "no_thresholds"
    PAUSED = "paused"
    MODEL_CHANGED = "model_changed"
    UNANSWERED = "unanswered"
    NO_GATE = "no_gate"
    ALWAYS_ESCALATE = "always_escalate"
    BELOW_GATE = "below_gate"
    CONFIDENT = "confident"


@dataclass(slots=True)
class Answer:
    """A usable answer: the predicted label and its name, what a gate compares, and a Reading's `value`."""

    label: Any
    name: str
    confidence: float
    value: float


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


def decide(
    document: Document | None, reply: Any, on_model_change: OnModelChange = "escalate", *, meta: Any = None
) -> Decision:
    """Apply a valid file, or None, to a reply. `reply` is Jev's JSON or the AI SDK's result, or anything at all.

    Gates for each value of a meta field need the row's `meta`.

    >>> gate = {"type": "choice", "threshold": 0.8, "accuracy": 0.95, "coverage": 0.7, "n": 400}
    >>> file = {"model": "jev-latest", "questions": {"team": gate}}
    >>> decision = decide(file, {"answers": {"team": {"choice": "billing", "confidence": 0.8}}})
    >>> decision.act, decision.answers
    (True, {'team': 'billing'})
    """
    if document is None:
        return Decision(False, Reason.NO_THRESHOLDS, None, {}, {})
    return Rules(document).decide(reply, on_model_change, meta=meta)


class Rules:
    """A valid file, made ready for many replies."""

    def __init__(self, document: Document) -> None:
        self.document = file = in_force(document)
        self._known, self._paused = _knows_policy(file), is_paused(file)
        self._kinds, self._lists, self._versions = _kinds(file), lists_in(file), measured_versions(file)
        defined = file.get("definitions", {})
        self._scorers = {qid: Scorer(question, measure_of(file, qid)) for qid, question in defined.items()}
        self.row_ids, self._gated, self._by = row_questions(file), gated_in(file), grouped_by(file)
        self.question_ids, self.field = list(self._kinds), field_of(self._by)
        self._own = {qid: {qid: gate["threshold"]} for qid, gate in file["questions"].items() if self._known}
        self._cuts = file.get("yesAt", {}) if self._known and not self._paused else {}
        self._leading = leading = leading_gates(document)
        self._row = {qid: gate.threshold for gate in leading if not gate.by for qid in gate.questions}
        self._group_rows = [dict.fromkeys(gate.questions, gate.threshold) for gate in leading]
        self._groups: dict[str | None, int] = {name: at for at, gate in enumerate(leading) for name in gate.values}

    def read(self, answers: Any) -> dict[str, Answer]:
        """Return the usable answers of a reply."""
        return {qid: found for qid in self.question_ids if (found := self.read_one(qid, _member(answers, qid)))}

    def read_one(self, qid: str, answer: Any) -> Answer | None:
        """Read the answer to one of `question_ids`, or return None if it is unusable."""
        scorer = self._scorers.get(qid) or Scorer(_undefined(self._kinds[qid], answer), measure_of(self.document, qid))
        try:
            predicted, value, _ = scorer.read(answer)
        except Unusable:
            return None
        label = scorer.labels[predicted]
        return Answer(label, label_name(label), confidence_of(scorer.kind, value), value)

    def group(self, read: Mapping[str, Answer], meta: Any) -> int | None:
        """Return the place among `leading_gates` of the gate of a row's group, or None if it has no such gate."""
        if self.field is not None:
            return self._groups.get(group_name(_member(meta, self.field)))
        return self._groups.get(read[self._by].name) if self._by and self._by in read else None

    def group_named(self, group: int | None) -> str | None:
        """Return the name of the gate at a place that `group` gave."""
        return None if group is None else self._leading[group].name

    def reason(self, read: Mapping[str, Answer], group: int | None = None) -> Reason:
        """Return the reason for which the whole row acts or escalates."""
        return self._judge(read, self.row_ids, self._row if group is None else self._group_rows[group])

    def is_another_model(self, model: Any) -> bool:
        """Say whether another version answered.

        A reply that names none, or echoes the requested name, shows no change.
        """
        return isinstance(model, str) and model != self.document["model"] and is_another_version(model, self._versions)

    def decide(self, reply: Any, on_model_change: OnModelChange = "escalate", *, meta: Any = None) -> Decision:
        reply = as_jev_sends_it(reply)
        read, file = self.read(_member(reply, "answers")), self.document
        changed = on_model_change == "escalate" and self.is_another_model(_member(reply, "model"))
        changed = changed and not self._paused
        reason, questions = Reason.MODEL_CHANGED if changed else self.reason(read, self.group(read, meta)), {}
        for qid in self._kinds:
            own = reason if changed or qid in self._gated else self._judge(read, [qid], self._own.get(qid, {}))
            confidence, value = (read[qid].confidence, read[qid].value) if qid in read else (None, -1.0)
            reached = [cut["target"] for cut in self._cuts.get(qid, ()) if value >= cut["threshold"]]
            questions[qid] = QuestionDecision(own is Reason.CONFIDENT, own, confidence, max(reached, default=None))
        answers = {qid: answer.label for qid, answer in read.items()}
        revision = file.get("provenance", {}).get("revision")
        return Decision(reason is Reason.CONFIDENT, reason, revision, answers, questions)

    def _judge(self, read: Mapping[str, Answer], ids: list[str], thresholds: dict[str, float]) -> Reason:
        if self._paused:
            return Reason.PAUSED
        # One plain loop, since this runs for every logged decision.
        listed = below = False
        for qid in ids:
            if (answer := read.get(qid)) is None:
                return Reason.UNANSWERED
            listed = listed or (qid in self._lists and answer.name in self._lists[qid])
            below = below or (bool(thresholds) and answer.confidence < thresholds[qid])
        if not thresholds:
            return Reason.NO_GATE
        return Reason.ALWAYS_ESCALATE if listed else Reason.BELOW_GATE if below else Reason.CONFIDENT


def as_jev_sends_it(reply: Any) -> Any:
    """Turn a result of Vercel's AI SDK back into Jev's reply. Anything else is returned as it is."""
    answers = _member(reply, "answers")
    if not isinstance(answers, dict) or not ("providerMetadata" in reply or "response" in reply):
        return reply
    kept = _member(reply.get("providerMetadata"), "typesafe")
    restored = {}
    for qid, answer in answers.items():
        if _member(answer, "type") == "boolean":
            restored[qid] = {"type": "noul", "noul": answer.get("probability")}
        elif isinstance(answer, dict):
            apart = {name: _member(_member(kept, name), qid) for name in ("confidence", "legend")}
            restored[qid] = answer | {name: value for name, value in apart.items() if value is not None}
    return {"model": _member(reply.get("response"), "modelId") or reply.get("model"), "answers": restored}


def on_its_measures(document: Document, outcomes: Outcomes) -> Outcomes:
    """Make a run's answers unanswered for each question that it scored by another measure than the file's."""
    columns = dict(outcomes.columns)
    for qid, column in outcomes.columns.items():
        if (qid in outcomes.source.substituted) != (measure_of(document, qid) == "probability"):
            nothing = np.full_like(column.value, np.nan)
            columns[qid] = replace(
                column, predicted=np.full_like(column.predicted, NONE), value=nothing, probability=nothing
            )
    return replace(outcomes, columns=columns)


def leading_gates(document: Document) -> list[FileGate]:
    """Return the gates that decide rows. With none, no row acts.

    Under a policy with `gated`, these are its groups' gates, and a row must pass that of its own group. Otherwise it
    must pass the composite; else the gate of the only Choice or Score question; else, among Nouls alone, each one's.
    """
    if not _knows_policy(document) or is_paused(document):
        return []
    if gated_in(document):
        return [gate for gate in promises_in(document) if not gate.missed]
    names = _leading_names(in_force(document))
    return [gate for gate in gates_in(document) if gate.name in names]


def overall_gates(document: Document) -> list[FileGate]:
    """Return the leading gates, with those of groups as one whose coverage is a share of all rows.

    That one is left out where the file does not say what share of the traffic its groups are.
    """
    if not (leading := leading_gates(document)) or not grouped_by(document):
        return leading
    return [together(leading)] if leading[0].share_known else []


def leading_first(gates: Iterable[T]) -> list[T]:
    """Sort gates, as objects or as dicts, so that those that decide a row come first and the yes cut-points last."""

    def place(gate: Any) -> tuple[bool, int]:
        fields = gate if isinstance(gate, dict) else vars(gate)
        return not fields.get("promise"), _LEADS[fields["type"]]

    return sorted(gates, key=place)


def row_questions(document: Document) -> list[str]:
    """Return the questions whose answers decide a row."""
    if gated := gated_in(document):
        return gated
    if "composite" in document:
        return list(document["composite"]["questions"])
    ranks = {qid: _LEADS[kind or "choice"] for qid, kind in _kinds(document).items()}
    return [qid for qid, rank in ranks.items() if rank == min(ranks.values())]


def _knows_policy(document: Document) -> bool:
    """Say whether every key of the policy is known.

    A later release's key may escalate rows that the gates would act on, so a file that has one gives no gate.
    """
    return _POLICY_KEYS.issuperset(document.get("policy", ()))


def _leading_names(document: Document) -> list[str]:
    if "composite" in document:
        return [COMPOSITE]
    ids, gates = row_questions(document), document["questions"]
    if all(qid in gates for qid in ids) and (len(ids) == 1 or all(gates[qid]["type"] == "noul" for qid in ids)):
        return ids
    return []


def _kinds(document: Document) -> dict[str, str | None]:
    """Return the type of every question that a file names, or None for a question that only its composite names."""
    kinds: dict[str, str | None] = dict.fromkeys(document.get("composite", {}).get("questions", ()))
    kinds |= dict.fromkeys(document.get("yesAt", ()), "noul")
    return kinds | {
        qid: entry["type"] for qid, entry in (document["questions"] | document.get("definitions", {})).items()
    }


def _undefined(kind: str | None, answer: Any) -> Question:
    """Make a stand-in for a definition that the file lacks. It allows any option, and a level is its number."""
    if kind == "noul":
        return {"type": kind}
    if kind == "score" or (kind is None and _member(answer, "score") is not None):
        return {"type": "score", "criteria": range(_MOST_LEVELS)}
    probabilities = _member(answer, "probabilities")
    return {
        "type": "choice",
        "criteria": [_member(answer, "choice"), *(probabilities if isinstance(probabilities, dict) else ())],
    }


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
