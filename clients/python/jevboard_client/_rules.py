"""A thresholds.json, made ready to be applied to replies."""

from __future__ import annotations

import json
import logging
import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple, cast

from ._answers import name_of, reader_for
from ._values import group_name

log = logging.getLogger("jevboard_client")

_POLICY_KEYS = {"escalate", "questions", "composite", "paused", "gated", "by", "groups", "missed"}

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
    """Act on `answers` if `act`, and otherwise give the row to a person.

    `reply` is what was decided on, and `meta` has the field that gave the row its group, if the gates go by one.
    """

    act: bool
    reason: Reason
    revision: int | None
    answers: dict[str, Any]
    questions: dict[str, QuestionDecision]
    reply: dict[str, Any]
    meta: dict[str, Any] | None = None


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
        row = list(policy.get("gated") or (composite["questions"] if composite else gated or kinds))
        self._gated: list[str] = policy.get("gated", [])
        self._by: str | None = policy.get("by")
        self.field = self._by[len("meta.") :] if self._by and self._by.startswith("meta.") else None
        self._groups = _group_thresholds(policy, kinds)
        if unknown := sorted(set(policy) - _POLICY_KEYS):
            log.warning("Every row will be escalated: the file's policy has %s. Upgrade this client.", unknown)
            gates, composite, cuts, self._groups = {}, None, {}, {}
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

    def decide(self, reply: dict[str, Any], value: Any = None) -> Decision:
        """Apply the gates to a reply. `value` is that of the row's meta `field`."""
        given = reply.get("answers")
        if not isinstance(given, dict):
            given = {}
        answers, questions, composite = {}, {}, self._composite
        unanswered = listed = below = False
        group, least = None, 1.0
        reason: Reason
        for qid, read, threshold, escalated, cuts, leads in self._questions:
            answer = given.get(qid)
            if not isinstance(answer, dict) or (reading := read(answer)) is None:
                questions[qid], unanswered = _UNANSWERED, unanswered or leads
                continue
            answers[qid], name, confidence, yes = reading
            if qid == self._by:
                group = name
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
                listed, least = listed or name in escalated, confidence if confidence < least else least
                below = below or (reason == "below_gate" if composite is None else confidence < composite)
        has_gate, meta = self._has_gate, None
        if self._gated:
            if self.field is not None:
                group, meta = group_name(value), None if value is None else {self.field: value}
            threshold = self._groups.get(group)
            has_gate, below = threshold is not None, threshold is not None and least < threshold
        if unanswered or not has_gate:
            reason = "unanswered" if unanswered else "no_gate"
        else:
            reason = "always_escalate" if listed else "below_gate" if below else "confident"
        act = reason == "confident"
        for qid in self._gated:
            own = questions[qid]
            questions[qid] = _made(QuestionDecision, (act, reason, own[2], own[3]))
        return _made(Decision, (act, reason, self.revision, answers, questions, reply, meta))


def _group_thresholds(policy: dict[str, Any], kinds: dict[str, str | None]) -> dict[str | None, float]:
    """Read each group's threshold, by its values. Without `by`, the one for all rows is under None."""
    if not policy.keys() & {"gated", "by", "groups", "missed"}:
        return {}
    if not policy["gated"] or any(qid not in kinds for qid in policy["gated"]):
        raise ValueError("its policy gates no question, or one that it does not define")
    groups = [group for group in policy["groups"] if "threshold" in group]
    if "by" not in policy:
        return {None: _share(groups[0]["threshold"])} if groups else {}
    return {value: _share(group["threshold"]) for group in groups for value in group["values"] if value is not None}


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
