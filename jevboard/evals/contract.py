"""thresholds.json, contract version 1: writing the document, and listing the gates in one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from jevboard.evals.goals import Goal
from jevboard.evals.groups import group_gate_name, missed_name
from jevboard.evals.intervals import Range, wilson
from jevboard.evals.questions import COMPOSITE, Lists, Questions, gated_ids, label_name, labels_named
from jevboard.evals.recommend import Gate, GateStatus, yes_name
from jevboard.evals.samples import Evidence, RunSetup
from jevboard.evals.scoring import Measure
from jevboard.evals.versions import same_version

CONTRACT_VERSION = 1
Document = dict[str, Any]


def timestamp(now: datetime | None = None) -> str:
    return (now or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def build_document(
    evidence: Evidence, goal: Goal, gates: Sequence[Gate], *, revision: int | None = None, now: datetime | None = None
) -> Document:
    """Build the file from the usable gates.

    An absent part is left out and is never null, since readers throw on null.
    """
    source = evidence.source
    row = next((gate for gate in gates if gate.promise), None)
    outside = [each for gate in gates for each in (gate.outside if gate.promise else [gate.plain or gate])]
    plain = [gate for gate in outside if gate.usable]
    document: Document = {
        "version": CONTRACT_VERSION,
        "model": source.model,
        "generatedAt": timestamp(now),
        "guard": goal.guard_field(),
        "tolerance": goal.tolerance,
        "questions": {},
    } | _entries(plain, source.questions)
    replacing = [gate for gate in gates if gate.plain and gate.usable]
    # An option that was only found to be weak is of no use without the gate that was picked for the rest.
    listing = replacing if goal.escalate == "auto" and not row else gates
    lists = {qid: names for gate in listing for qid, names in (gate.escalate or {}).items()}
    if replacing or lists:
        answers = {qid: labels_named(source.questions[qid], names) for qid, names in sorted(lists.items())}
        document["policy"] = {"escalate": answers, "questions": {}} | _entries(replacing, source.questions)
    if row:
        document["policy"] = document.get("policy", {}) | _promises(row, source.questions)
        replacing = [gate for gate in row.parts if gate.usable]
    document["definitions"] = dict(sorted(source.questions.items()))
    document["provenance"] = _without_nulls(
        revision=revision,
        answeredBy=source.versions,
        pinnedModel=source.pinned,
        topProbability=sorted(source.substituted) or None,
        goal=goal.stated(),
        states=evidence.fingerprint,
        definitionsAsSent=source.as_sent,
        gates=_counts(plain),
        policyGates=_counts(replacing) or None,
        policyRows=_policy_rows(row),
    )
    return document


def _promises(row: Gate, questions: Questions) -> Document:
    groups = [
        _without_nulls(values=gate.values or None, pooled=bool(gate.pooled) or None)
        | (_measured(gate) if gate.usable else {})
        for gate in row.groups or [row]
    ]
    missed = [
        {"question": gate.question, "answer": labels_named(questions[gate.question], [gate.missed[1]])[0]}
        | {"limit": round(1 - (gate.target or 0), 12), "threshold": gate.threshold}
        | {"rate": round(1 - (gate.accuracy or 0), 6), "n": gate.n}
        for gate in row.limits
        if gate.usable and gate.missed
    ]
    return _without_nulls(gated=row.gated, by=row.by, groups=groups, missed=missed or None)


def _policy_rows(row: Gate | None) -> dict[str, int] | None:
    if row is None or row.in_sample is None:
        return None
    return _without_nulls(acted=row.in_sample.covered, total=row.in_sample.n, ungrouped=row.ungrouped or None)


def _measured(gate: Gate) -> Document:
    accuracy, coverage = round(gate.accuracy or 0, 4), round(gate.coverage or 0, 4)
    return {"threshold": gate.threshold, "accuracy": accuracy, "coverage": coverage, "n": gate.n}


def _entries(gates: Sequence[Gate], questions: Questions) -> Document:
    parts: Document = {}
    for gate in gates:
        entry = _measured(gate)
        if gate.type == "composite":
            parts["composite"] = entry | {"questions": gated_ids(questions)}
        elif gate.type == "yes":
            cut = {"target": gate.target, "threshold": gate.threshold, "precision": entry["accuracy"]}
            cut |= {"recall": round(gate.recall or 0, 4), "flagged": entry["coverage"], "n": gate.n}
            parts.setdefault("yesAt", {}).setdefault(gate.question, []).append(cut)
        else:
            parts.setdefault("questions", {})[gate.name] = {"type": gate.type} | entry
    return parts


def _counts(gates: Sequence[Gate]) -> dict[str, Any]:
    return {
        gate.name: _without_nulls(
            rows=gate.scored_on,
            covered=gate.scored_covered,
            target=gate.target,
            provisional=gate.status == GateStatus.PROVISIONAL,
            certified=gate.certified,
            byHand=gate.by_hand or None,
            **_whole_run(gate),
        )
        for gate in gates
    }


def _whole_run(gate: Gate) -> dict[str, int]:
    """Count what the threshold does to every row of the run, where the guard scored it on other counts."""
    point = gate.in_sample
    if point is None or (point.covered, point.n) == (gate.scored_covered, gate.scored_on):
        return {}
    return {"acted": point.covered, "total": point.n}


def _without_nulls(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class FileGate:
    """A gate as a file records it. `questions` are the ones it reads: one, but for the composite.

    `rows` and `covered` are the counts behind its figures. Where the file has no provenance they are worked out
    from `n` and the coverage, and `counted` is false. Applying the file to its run acts on `acted` of `total` rows,
    unanswered ones included. That share is `handled`, which pages give; `coverage` is the guard's mean over the
    thresholds that it picked, and can be well under it.
    `escalate` has the answers that it never covers.

    A `promise` is one of those that a policy with `gated` keeps, and its `questions` are the gated ones. The gate of a
    group applies to the rows whose `by` is among its `values`: its counts and its coverage are of those, which were
    `share` of the run. Unless `share_known`, the rows were no uniform sample, and that is a guess. A limit on misses
    has the type `missed`, and names its question and answer in `missed`. It "covers" the rows that truly have that
    answer and is right on those that were not missed, so a limit of 2% is a `target` of 0.98. No group's threshold is
    under its `threshold`.
    """

    name: str
    type: str
    questions: list[str]
    threshold: float
    accuracy: float
    coverage: float
    n: int
    target: float | None
    rows: int
    covered: int
    counted: bool
    provisional: bool
    certified: float | None
    by_hand: bool = False
    handled: float = 0.0
    escalate: Lists = field(default_factory=dict)
    acted: int = 0
    total: int = 0
    promise: bool = False
    by: str | None = None
    values: list[str] = field(default_factory=list)
    share: float = 1.0
    share_known: bool = True
    missed: tuple[str, str] | None = None

    def applies_to(self, questions: Questions) -> bool:
        """Say whether `questions` has all of the gate's questions, each of the type that the gate reads."""
        kinds = {questions[qid]["type"] if qid in questions else None for qid in self.questions}
        if self.promise and self.type in ("composite", "missed"):
            return None not in kinds
        return kinds <= {"composite": {"choice", "score"}, "yes": {"noul"}}.get(self.type, {self.type})

    @property
    def accuracy_range(self) -> Range:
        return wilson(self.accuracy * self.covered, self.covered)

    @property
    def coverage_range(self) -> Range:
        """Return the 95% range around `handled`."""
        return wilson(self.handled * self.rows, self.rows)


def in_force(document: Document) -> Document:
    """Return the file with each of its policy's gates in place of the plain gate of the same name."""
    policy = document.get("policy", {})
    replaced = {"questions": document["questions"] | policy.get("questions", {})}
    return document | replaced | ({"composite": policy["composite"]} if "composite" in policy else {})


def without_policy(document: Document) -> Document:
    """Return the file as a reader that ignores `policy` sees it."""
    return {key: value for key, value in document.items() if key != "policy"}


def paused_copy(document: Document) -> Document:
    """Return what a paused channel serves in place of a file: its wording and its model, and no gate.

    So a reader that knows nothing of pauses has nothing to act on either.
    """
    kept = {key: document[key] for key in ("version", "model", "generatedAt", "definitions") if key in document}
    own = ("revision", "answeredBy", "pinnedModel", "topProbability", "definitionsAsSent")
    provenance = {key: value for key, value in document.get("provenance", {}).items() if key in own}
    return kept | {"questions": {}, "policy": {"paused": True}, "provenance": provenance}


def is_paused(document: Document) -> bool:
    return document.get("policy", {}).get("paused", False) is not False


def lists_in(document: Document) -> Lists:
    listed = document.get("policy", {}).get("escalate", {})
    return {qid: list(map(label_name, answers)) for qid, answers in listed.items() if answers}


def policy_names(document: Document) -> list[str]:
    """Return the names of the gates that were measured under the policy."""
    policy = document.get("policy", {})
    return [*policy.get("questions", ()), *[COMPOSITE] * ("composite" in policy)]


def gated_in(document: Document) -> list[str]:
    """Return the questions that the policy names as deciding a row. With none, the row follows the leading gate."""
    return list(document.get("policy", {}).get("gated", ()))


def grouped_by(document: Document) -> str | None:
    by: str | None = document.get("policy", {}).get("by")
    return by


def promises_in(document: Document) -> list[FileGate]:
    """Return what a policy with `gated` promises: the gate of each group that has one, then each limit on misses."""
    if not (ids := gated_in(document)):
        return []
    policy, by = document["policy"], grouped_by(document)
    kind = "composite" if len(ids) > 1 else document["definitions"][ids[0]]["type"]
    rows = document.get("provenance", {}).get("policyRows", {}).get("total")
    found = []
    for group in (group for group in policy["groups"] if "threshold" in group):
        name = group_gate_name(ids, by, None if group.get("pooled") else group.get("values"))
        gate = _file_gate(document, name, kind, ids, group, promise=True)
        share = min(1.0, gate.total / rows) if by and rows else 1 / len(policy["groups"])
        found.append(
            replace(gate, by=by, values=group.get("values", []), share=share, share_known=bool(rows or not by))
        )
    for limit in policy.get("missed", ()):
        missed = limit["question"], label_name(limit["answer"])
        entry = limit | {"accuracy": round(1 - limit["rate"], 12), "coverage": 1.0}
        gate = _file_gate(document, missed_name(*missed), "missed", ids, entry, promise=True)
        found.append(replace(gate, target=round(1 - limit["limit"], 12), missed=missed))
    return found


def together(groups: Sequence[FileGate]) -> FileGate:
    """Sum up the gates of groups as one, whose coverage is a share of all rows and whose threshold is the loosest."""
    handled = [gate.handled * gate.share for gate in groups]
    right = sum(share * gate.accuracy for share, gate in zip(handled, groups, strict=True))
    total = round(groups[0].total / groups[0].share)
    return replace(
        groups[0],
        name=group_gate_name(groups[0].questions, None, None),
        threshold=min(gate.threshold for gate in groups),
        accuracy=right / (sum(handled) or 1),
        n=sum(gate.n for gate in groups),
        rows=total,
        covered=sum(gate.covered for gate in groups),
        target=min(gate.target or 0 for gate in groups) or None,
        certified=min(gate.certified or 0 for gate in groups) or None,
        handled=sum(handled),
        acted=sum(gate.acted for gate in groups),
        total=total,
        values=[],
        share=1.0,
    )


def handled_by_policy(document: Document) -> float | None:
    """Return the share of its run's rows that a policy with `gated` acts on, all groups together, if known."""
    if not gated_in(document) or not all(gate.share_known for gate in promises_in(document)):
        return None
    return sum(gate.handled * gate.share for gate in promises_in(document) if not gate.missed)


def gates_in(document: Document) -> list[FileGate]:
    """Return every gate in force in a valid document: the promises, the questions', the composite, the yes cut-points.

    The promises take the place of the composite and of the gated questions' own gates.
    """
    file, gated = in_force(document), gated_in(document)
    own = {qid: entry for qid, entry in sorted(file["questions"].items()) if qid not in gated}
    gates = promises_in(document) + [_file_gate(file, qid, entry["type"], [qid], entry) for qid, entry in own.items()]
    if not gated and (composite := file.get("composite")):
        gates.append(_file_gate(file, COMPOSITE, "composite", composite["questions"], composite))
    for qid, cuts in sorted(file.get("yesAt", {}).items()):
        for cut in cuts:
            entry = cut | {"accuracy": cut["precision"], "coverage": cut["flagged"]}
            gates.append(_file_gate(file, yes_name(qid, cut["target"]), "yes", [qid], entry))
    return gates


def _file_gate(
    document: Document, name: str, kind: str, questions: list[str], entry: dict[str, Any], *, promise: bool = False
) -> FileGate:
    under_policy = promise or name in policy_names(document)
    recorded = document.get("provenance", {}).get("policyGates" if under_policy else "gates", {}).get(name, {})
    guard = document.get("guard", {})
    rows = max(1, round(entry["n"] * guard.get("fraction", 0.3))) if guard.get("method") == "holdout" else entry["n"]
    lists = {qid: names for qid, names in lists_in(document).items() if qid in questions and kind != "yes"}
    rows, covered = recorded.get("rows", rows), recorded.get("covered", round(rows * entry["coverage"]))
    acted, total = recorded.get("acted", covered), recorded.get("total", rows)
    return FileGate(
        name,
        kind,
        questions,
        entry["threshold"],
        entry["accuracy"],
        entry["coverage"],
        entry["n"],
        target=entry["target"] if kind == "yes" else recorded.get("target"),
        rows=rows,
        covered=covered,
        counted=bool(recorded),
        provisional=recorded.get("provisional", False),
        # What was certified on all answers is not known of those that a list leaves.
        certified=recorded.get("certified") if under_policy or not lists else None,
        by_hand=recorded.get("byHand") is True,
        handled=acted / total if recorded else entry["coverage"],
        escalate=lists,
        acted=acted,
        total=total,
        promise=promise,
    )


def answered_by(document: Document) -> list[str]:
    """Return the model versions that the file was measured on, where it says."""
    return list(document.get("provenance", {}).get("answeredBy", []))


def measured_versions(document: Document) -> list[str]:
    """Return the versions that answered or, for a file that names none, its model if that is itself a version."""
    model = document["model"]
    return answered_by(document) or ([model] if re.search(r"[0-9]\.[0-9]", model) else [])


def model_to_ask(document: Document) -> str:
    """Return the measured version's name where the connection takes it, and otherwise the name that was requested."""
    return str(document.get("provenance", {}).get("pinnedModel", document["model"]))


def asks_same_model(document: Document, requested: str) -> bool:
    """Say whether a run that requested this name asked for the file's model, by its alias or by its version."""
    return any(same_version(requested, name) for name in [document["model"], *answered_by(document)])


def measure_of(document: Document, qid: str) -> Measure:
    """Return what a question's gates were picked on. A file that does not say goes by confidence."""
    return "probability" if qid in document.get("provenance", {}).get("topProbability", ()) else "confidence"


def source_of(document: Document) -> RunSetup:
    """Return what the file was measured on. A file from jev-eval has lost the order of options."""
    provenance = document.get("provenance", {})
    return RunSetup(
        document["model"],
        answered_by(document),
        document.get("definitions", {}),
        provenance.get("definitionsAsSent", False),
        tuple(provenance.get("topProbability", ())),
        pinned=provenance.get("pinnedModel"),
    )
