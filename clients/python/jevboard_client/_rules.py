"""A thresholds.json, made ready to be applied to replies."""

from __future__ import annotations

import json
import logging
import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple, cast

from ._answers import name_of, reader_for

log = logging.getLogger("jevboard_client")

_POLICY_KEYS = {"escalate", "questions", "composite", "paused"}

Reason = Literal[
    "no_thresholds", "paused", "model_changed", "unanswered", "no_gate", "always_escalate", "below_gate", "confident"
]


class QuestionDecision(NamedTuple):
    """`yes_at` is the strictest precision whose cut-point a Noul's P(yes) reaches."""

    act: bool
    reason: Reason
    confidence: float | None
    yes_at: float | None


class Decision(NamedTuple):
    """Act on `answers` if `act`, and otherwise give the row to a person. `reply` is what was decided on."""

    act: bool
    reason: Reason
    revision: int | None
    answers: dict[str, Any]
    questions: dict[str, QuestionDecision]
    reply: dict[str, Any]


_UNANSWERED = QuestionDecision(False, "unanswered", None, None)
_made = tuple.__new__  # in half the time of a NamedTuple's own constructor


class Rules:
    """Raises ValueError for anything but a sound file. `revision` overrides the number inside it."""

    def __init__(self, content: bytes, revision: int | None = None) -> None:
        self.content = content
        try:
            self._read(json.loads(content))
        except (AttributeError, LookupError, RecursionError, TypeError) as error:
            raise ValueError(f"it is not a thresholds file: {error!r}") from None
        self.revision: int | None = self.own_revision if revision is None else revision

    def _read(self, file: dict[str, Any]) -> None:
        if type(file["version"]) is not int or file["version"] != 1 or not isinstance(file["model"], str):
            raise ValueError("it is not a thresholds file of version 1")
        policy, provenance, cuts = file.get("policy", {}), file.get("provenance", {}), file.get("yesAt", {})
        gates = {**file["questions"], **policy.get("questions", {})}
        composite = policy.get("composite", file.get("composite"))
        self.paused: bool = policy.get("paused", False) is not False
        self._requested: str = file["model"]
        self.model: str = provenance.get("pinnedModel", self._requested)
        self.definitions: dict[str, Any] = file.get("definitions", {})
        self.own_revision: int | None = provenance.get("revision")
        self.versions: list[str] = list(provenance.get("answeredBy", ()))
        if not self.versions and re.search(r"[0-9]\.[0-9]", self._requested):
            self.versions = [self._requested]
        self._numbers = set(filter(None, map(_version_number, self.versions)))

        kinds: dict[str, str | None] = dict.fromkeys(composite["questions"] if composite else ())
        kinds.update(dict.fromkeys(cuts, "noul"))
        kinds.update({qid: entry["type"] for qid, entry in {**gates, **self.definitions}.items()})
        gated = [qid for qid, kind in kinds.items() if kind != "noul"]
        row = list(composite["questions"] if composite else gated or kinds)
        if unknown := sorted(set(policy) - _POLICY_KEYS):
            log.warning("Every row will be escalated: the file's policy has %s. Upgrade this client.", unknown)
            gates, composite, cuts = {}, None, {}
        self._composite = _share(composite["threshold"]) if composite else None
        own_gates = all(qid in gates for qid in row) and len(gated) <= 1
        self._has_gate = bool(row) and (composite is not None or own_gates)
        self._questions = [
            (
                qid,
                reader_for(kind, self.definitions.get(qid), qid in provenance.get("topProbability", ())),
                _share(gates[qid]["threshold"]) if qid in gates else None,
                frozenset(map(name_of, policy.get("escalate", {}).get(qid, ()))),
                sorted(((_share(cut["target"]), _share(cut["threshold"])) for cut in cuts.get(qid, ())), reverse=True),
                qid in row,
            )
            for qid, kind in kinds.items()
        ]

    def is_another_model(self, model: Any) -> bool:
        """A reply that names no version, or only echoes the requested name, shows no change."""
        if model in self.versions or not self._numbers or not isinstance(model, str) or model == self._requested:
            return False
        number = _version_number(model)
        return number is not None and number not in self._numbers

    def decide(self, reply: dict[str, Any]) -> Decision:
        given = reply.get("answers")
        if not isinstance(given, dict):
            given = {}
        answers, questions, composite = {}, {}, self._composite
        unanswered = listed = below = False
        reason: Reason
        for qid, read, threshold, escalated, cuts, leads in self._questions:
            answer = given.get(qid)
            if not isinstance(answer, dict) or (reading := read(answer)) is None:
                questions[qid], unanswered = _UNANSWERED, unanswered or leads
                continue
            answers[qid], name, confidence, yes = reading
            if threshold is None:
                reason = "no_gate"
            elif name in escalated:
                reason = "always_escalate"
            else:
                reason = "confident" if confidence >= threshold else "below_gate"
            yes_at = None
            for target, cut in cuts:
                if yes >= cut:
                    yes_at = target
                    break
            questions[qid] = _made(QuestionDecision, (reason == "confident", reason, confidence, yes_at))
            if leads:
                listed = listed or name in escalated
                below = below or (reason == "below_gate" if composite is None else confidence < composite)
        if unanswered or not self._has_gate:
            reason = "unanswered" if unanswered else "no_gate"
        else:
            reason = "always_escalate" if listed else "below_gate" if below else "confident"
        return _made(Decision, (reason == "confident", reason, self.revision, answers, questions, reply))


def for_another_model(decision: Decision) -> Decision:
    questions = {qid: each._replace(act=False, reason="model_changed") for qid, each in decision.questions.items()}
    return decision._replace(act=False, reason="model_changed", questions=questions)


def for_a_pause(decision: Decision) -> Decision:
    questions = {
        qid: QuestionDecision(False, "paused", each.confidence, None) for qid, each in decision.questions.items()
    }
    return decision._replace(act=False, reason="paused", questions=questions)


@lru_cache(maxsize=64)
def _version_number(name: str) -> str | None:
    """Find the version number in a model's name, whatever a gateway puts around it, less its trailing zeros."""
    name = name.lower()
    own = name.rpartition("jev" if "jev" in name else "/")[2]
    dotted = re.search(r"[0-9]+(?:\.[0-9]+)+", own)
    parts = [part.lstrip("0") or "0" for part in re.findall("[0-9]+", dotted.group() if dotted else own)]
    while len(parts) > 1 and parts[-1] == "0":
        parts.pop()
    return ".".join(parts) or None


def _share(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError(f"{value!r} is no number from 0 to 1")
    return cast(float, value)
