"""thresholds.json, contract version 1: writing the document, and listing the gates in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from jevboard.evals.goals import Goal
from jevboard.evals.intervals import Range, wilson
from jevboard.evals.questions import COMPOSITE, Questions, gated_ids
from jevboard.evals.recommend import Gate, GateStatus, yes_name
from jevboard.evals.samples import Evidence, RunSetup

CONTRACT_VERSION = 1
Document = dict[str, Any]


def timestamp(now: datetime | None = None) -> str:
    return (now or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def build_document(
    evidence: Evidence, goal: Goal, gates: Sequence[Gate], *, revision: int | None = None, now: datetime | None = None
) -> Document:
    """The file for the usable ones of `gates`. An absent part is left out, never null: readers throw on null."""
    source = evidence.source
    usable = [gate for gate in gates if gate.usable]
    document: Document = {
        "version": CONTRACT_VERSION,
        "model": source.model,
        "generatedAt": timestamp(now),
        "guard": goal.guard_field(),
        "tolerance": goal.tolerance,
        "questions": {},
    }
    for gate in usable:
        accuracy, coverage = round(gate.accuracy or 0, 4), round(gate.coverage or 0, 4)
        entry = {"threshold": gate.threshold, "accuracy": accuracy, "coverage": coverage, "n": gate.n}
        if gate.type == "composite":
            document["composite"] = entry | {"questions": gated_ids(source.questions)}
        elif gate.type == "yes":
            cut = {"target": gate.target, "threshold": gate.threshold, "precision": accuracy}
            cut |= {"recall": round(gate.recall or 0, 4), "flagged": coverage, "n": gate.n}
            document.setdefault("yesAt", {}).setdefault(gate.question, []).append(cut)
        else:
            document["questions"][gate.name] = {"type": gate.type} | entry
    document["definitions"] = dict(sorted(source.questions.items()))
    document["provenance"] = _without_nulls(
        revision=revision,
        answeredBy=source.versions,
        goal=goal.stated(),
        states=evidence.fingerprint,
        definitionsAsSent=source.as_sent,
        gates={
            gate.name: _without_nulls(
                rows=gate.scored_on,
                covered=gate.scored_covered,
                target=gate.target,
                provisional=gate.status == GateStatus.PROVISIONAL,
                certified=gate.certified,
                byHand=gate.by_hand or None,
            )
            for gate in usable
        },
    )
    return document


def _without_nulls(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class FileGate:
    """A gate as a file records it. `questions` are the ones it reads: one, but for the composite.

    `rows` and `covered` are the counts behind its figures. Where the file has no provenance they are worked out
    from `n` and the coverage, and `counted` is false.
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

    def applies_to(self, questions: Questions) -> bool:
        """Whether these hold the gate's questions, of the types that it reads."""
        kinds = {questions[qid]["type"] if qid in questions else None for qid in self.questions}
        return kinds <= {"composite": {"choice", "score"}, "yes": {"noul"}}.get(self.type, {self.type})

    @property
    def accuracy_range(self) -> Range:
        return wilson(self.accuracy * self.covered, self.covered)

    @property
    def coverage_range(self) -> Range:
        """Around `coverage`, the published figure. `covered` over `rows` is what the threshold took of its own rows."""
        return wilson(self.coverage * self.rows, self.rows)


def gates_in(document: Document) -> list[FileGate]:
    """Every gate of a valid document: the questions', the composite, then the yes cut-points."""
    gates = [
        _file_gate(document, qid, entry["type"], [qid], entry) for qid, entry in sorted(document["questions"].items())
    ]
    if composite := document.get("composite"):
        gates.append(_file_gate(document, COMPOSITE, "composite", composite["questions"], composite))
    for qid, cuts in sorted(document.get("yesAt", {}).items()):
        for cut in cuts:
            entry = cut | {"accuracy": cut["precision"], "coverage": cut["flagged"]}
            gates.append(_file_gate(document, yes_name(qid, cut["target"]), "yes", [qid], entry))
    return gates


def _file_gate(document: Document, name: str, kind: str, questions: list[str], entry: dict[str, Any]) -> FileGate:
    recorded = document.get("provenance", {}).get("gates", {}).get(name, {})
    guard = document.get("guard", {})
    rows = max(1, round(entry["n"] * guard.get("fraction", 0.3))) if guard.get("method") == "holdout" else entry["n"]
    return FileGate(
        name,
        kind,
        questions,
        entry["threshold"],
        entry["accuracy"],
        entry["coverage"],
        entry["n"],
        target=entry["target"] if kind == "yes" else recorded.get("target"),
        rows=recorded.get("rows", rows),
        covered=recorded.get("covered", round(rows * entry["coverage"])),
        counted=bool(recorded),
        provisional=recorded.get("provisional", False),
        certified=recorded.get("certified"),
        by_hand=recorded.get("byHand") is True,
    )


def answered_by(document: Document) -> list[str]:
    """The model versions that the file was measured on, where it says."""
    return list(document.get("provenance", {}).get("answeredBy", []))


def source_of(document: Document) -> RunSetup:
    """What the file was measured on. A file from jev-eval has lost the order of options."""
    as_sent = document.get("provenance", {}).get("definitionsAsSent", False)
    return RunSetup(document["model"], answered_by(document), document.get("definitions", {}), as_sent)
