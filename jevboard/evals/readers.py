"""What a thresholds.json would do in the programs that load it, and what it changes against another."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from jevboard.evals.applying import leading_first, leading_gates
from jevboard.evals.compare import reworded
from jevboard.evals.contract import (
    Document,
    FileGate,
    gated_in,
    gates_in,
    grouped_by,
    lists_in,
    measure_of,
    policy_names,
    source_of,
    without_policy,
)
from jevboard.evals.groups import field_of, subject_of
from jevboard.evals.questions import COMPOSITE, gated_ids, label_names
from jevboard.evals.recommend import SOLID_ROWS
from jevboard.evals.versions import versions_differ

Status = Literal["works", "partly", "fails", "unused"]
ROW_READERS = ("jev-sort", "jev-java", "jev-dotnet")


@dataclass(frozen=True)
class Verdict:
    reader: str
    status: Status
    detail: str


_OLDER_CLIENTS = Verdict(
    "older Jevboard clients",
    "partly",
    "One that does not know these promises escalates every row, or uses the plain gates.",
)
_NAMED = 8


@dataclass(frozen=True)
class GateChange:
    name: str
    change: Literal["added", "dropped", "changed", "same"]
    before: FileGate | None
    after: FileGate | None
    type: str
    promise: bool


@dataclass(frozen=True)
class Diff:
    gates: list[GateChange]
    notes: list[str]


def reader_verdicts(document: Document) -> list[Verdict]:
    verdicts = [*(row_verdict(reader, document) for reader in ROW_READERS), _guard_verdict(document)]
    if not gated_in(document):
        return [*verdicts, _leash_verdict(document)]
    status: Status = "partly" if any(_promise_hazards(document)) else "works"
    ignoring = " It knows only plain gates"
    if grouped_by(document):
        ignoring += ", so one gate serves every group, new ones too"
    verdicts = [
        Verdict(each.reader, status, f"{each.detail}{ignoring}.") if each.status == "works" else each
        for each in verdicts
    ]
    return [*verdicts, _leash_verdict(document), _OLDER_CLIENTS]


def diff(before: Document | None, after: Document) -> Diff:
    old = {gate.name: gate for gate in gates_in(before)} if before else {}
    new = {gate.name: gate for gate in gates_in(after)}
    changes = [_change(name, old.get(name), new.get(name)) for name in new | old]
    return Diff(changes, _notes(before, after) if before else [])


def hazards(before: Document | None, after: Document, unneeded: Collection[str] = ()) -> list[str]:
    """Say why serving `after` in place of `before` could break a reader. Publishing over these takes `force`.

    The gates of `unneeded` questions may be dropped.
    """
    found = []
    ids = _gated(after)
    if len(ids) > 1 and sorted(after.get("composite", {}).get("questions", [])) != ids:
        readers = ", ".join(ROW_READERS)
        found.append(
            f"There is no whole-row gate for {', '.join(ids)}, so {readers} would throw on loading these gates."
        )
    for name in dropped_gates(before, after) if before else ():
        if name not in unneeded:
            found.append(f"This drops {_called(name)}, which the channel serves now.")
    return found + (list(_promise_hazards(after)) if gated_in(after) else _policy_hazards(after))


def dropped_gates(before: Document, after: Document) -> list[str]:
    """Name the gates that some reader loses. A group whose values only move into or out of the pool loses none."""
    old, new = ([*gates_in(file), *gates_in(without_policy(file))] for file in (before, after))
    names, values = {gate.name for gate in new}, {(gate.by, value) for gate in new for value in gate.values}
    lost = [
        gate.name
        for gate in old
        if gate.name not in names and not (gate.values and all((gate.by, each) in values for each in gate.values))
    ]
    return list(dict.fromkeys(lost))


def _promise_hazards(document: Document) -> Iterator[str]:
    """Say where a reader of plain gates would act on rows that the policy escalates, or would find no gate."""
    reader, policy, by = "A reader of plain gates", document["policy"], grouped_by(document)
    if not (followed := leading_gates(without_policy(document))):
        if len(ids := _gated(document)) == 1:  # a missing composite has been reported
            yield f"{reader} finds no gate for {ids[0]}, and throws or escalates every row."
        return
    cuts = {qid: gate.threshold for gate in followed for qid in gate.questions}
    if unread := [qid for qid in policy["gated"] if qid not in cuts]:
        yield f"{reader} follows {_some(list(cuts))} alone, however unsure the answer to {_some(unread)} is."
    strictest = max(group.get("threshold", 0) for group in policy["groups"])
    if (loosest := min(cuts.get(qid, 1) for qid in policy["gated"])) < strictest:
        yield f"{reader} handles rows from {loosest:g}, where the promises need up to {strictest:g}."
    lists = lists_in(document)
    for qid, names in lists.items():
        yield f"{reader} handles a confident {_some(names)} for {qid}, which should always escalate."
    if by is None:
        return
    gated = {value for group in policy["groups"] if "threshold" in group for value in group["values"]}
    known = [value for group in policy["groups"] for value in group["values"]]
    known = known if field_of(by) else label_names(document["definitions"][by])
    if gateless := [value for value in known if value not in gated and value not in lists.get(by, ())]:
        yield f"{reader} handles confident rows whose {subject_of(by)} is {_some(gateless)}, which has no gate."
    if document.get("provenance", {}).get("policyRows", {}).get("ungrouped"):
        yield f"{reader} handles confident rows that have no {subject_of(by)}. Some here had none, and should escalate."


def _some(names: list[str]) -> str:
    return " or ".join(names[:_NAMED]) + f" or {len(names) - _NAMED:,} more" * (len(names) > _NAMED)


def _policy_hazards(document: Document) -> list[str]:
    """Say what could go wrong for other readers, since only Jevboard's clients read `policy`."""
    found, measured = [], policy_names(document)
    plain = {gate.name for gate in gates_in(without_policy(document))}
    for gate in leading_first(gates_in(document)):
        if gate.name not in plain:
            found.append(
                f"Only Jevboard's clients see {_called(gate.name)}. A reader of plain gates finds no such gate, "
                "and throws or escalates every row."
            )
        elif gate.escalate and gate.name not in measured:
            found.append(
                f"Without the answers that always escalate, no confidence meets the goal for {_called(gate.name)}. "
                "The one that was picked on all answers stays in force, and promises nothing of the rest."
            )
    if document.get("provenance", {}).get("goal", {}).get("escalate") != "auto":
        for qid, names in lists_in(document).items():
            found.append(
                f"A reader of plain gates, as all but Jevboard's clients do, handles a confident "
                f"{' or '.join(names)} for {qid}."
            )
    return found


def _called(name: str) -> str:
    return "the gate of the whole row" if name == COMPOSITE else f"the gate {name}"


def weakenings(before: Document | None, after: Document) -> list[str]:
    """Say where `after` rests on much less evidence than `before`. That breaks no reader, but a person should know."""
    pairs = [(each.before, each.after) for each in diff(before, after).gates if each.before and each.after]
    found = []
    if before and _is_certified(before) and not _is_certified(after):
        found.append("The gate that rows follow is certified now, and would no longer be.")
    if before and not pairs:
        pairs = [(leading_first(gates_in(before))[0], gate) for gate in leading_first(gates_in(after))]
    for old, new in pairs:
        if (thin := _provisional(new) and not _provisional(old)) or new.n * 2 <= old.n:
            rests = "are provisional: they rest" if thin else "rest"
            return [f"These gates {rests} on {new.n:,} rows, and those that they replace on {old.n:,}.", *found]
    return found


def _is_certified(document: Document) -> bool:
    leading = leading_gates(document)
    return bool(leading) and all(gate.certified for gate in leading)


def _provisional(gate: FileGate) -> bool:
    return gate.provisional or gate.n < SOLID_ROWS  # jev-eval's files do not say


def _gated(document: Document) -> list[str]:
    """Return the Choice and Score questions that a file names anywhere, since an imported file may not define them."""
    named = gated_ids(document.get("definitions", {}) | document["questions"])
    return sorted({*named, *document.get("composite", {}).get("questions", [])})


def row_verdict(reader: str, document: Document) -> Verdict:
    ids = _gated(document)
    if not ids:
        return Verdict(reader, "unused", "Gates on Choice and Score questions, and there are none.")
    if others := [qid for qid in ids if measure_of(document, qid) != "confidence"]:
        return Verdict(reader, "fails", f"Reads a confidence, and {', '.join(others)} is gated on the top probability.")
    if len(ids) == 1:
        if gate := document["questions"].get(ids[0]):
            return Verdict(reader, "works", f"Gates {ids[0]} at {gate['threshold']:g}.")
        return Verdict(reader, "fails", f"Needs a gate for {ids[0]}, and there is none.")
    composite = document.get("composite", {})
    if sorted(composite.get("questions", [])) == ids:
        return Verdict(reader, "works", f"Gates the whole row at {composite['threshold']:g}.")
    fault = "lists other questions" if composite else "is missing"
    return Verdict(reader, "fails", f"Throws: with {', '.join(ids)} it uses only a whole-row gate, which {fault}.")


def _guard_verdict(document: Document) -> Verdict:
    """Judge a file for jev-guard, which takes a floor from the row gate, and its other levels from `yesAt`."""
    floor = row_verdict("jev-guard", document)
    cuts = {qid: each for qid, each in document.get("yesAt", {}).items() if each}
    if not cuts:
        return replace(floor, detail=f"{floor.detail} It finds no gate on yes, and keeps its own levels.")
    detail = f"Follows the gates on yes of {', '.join(cuts)}."
    if single := [qid for qid, each in cuts.items() if len(each) == 1]:
        detail += (
            f" With one gate on yes for {', '.join(single)}, it sets its hold level and keeps its own block level."
        )
    if floor.status != "unused":
        detail += f" {floor.detail}"
    return Verdict("jev-guard", "partly" if single or floor.status == "fails" else "works", detail)


def _leash_verdict(document: Document) -> Verdict:
    if not (cuts := document.get("yesAt")):
        return Verdict("Leash", "fails", "Requires gates on yes, and there are none.")
    if skipped := [qid for qid in cuts if _out_of_order(cuts[qid])]:
        return Verdict("Leash", "partly", f"Skips {', '.join(skipped)}: a higher precision has the lower gate.")
    return Verdict("Leash", "works", f"Follows the gates on yes of {', '.join(cuts)}.")


def _out_of_order(cuts: list[dict[str, float]]) -> bool:
    ordered = sorted(cuts, key=lambda cut: cut["target"])
    return any(looser["threshold"] > stricter["threshold"] for looser, stricter in pairwise(ordered))


def _change(name: str, before: FileGate | None, after: FileGate | None) -> GateChange:
    kind = next((gate.type, gate.promise) for gate in (after, before) if gate)
    if before is None or after is None:
        return GateChange(name, "dropped" if before else "added", before, after, *kind)
    parts = ["threshold", "questions", "escalate", "values", *["target"] * bool(after.missed)]
    same = all(getattr(before, part) == getattr(after, part) for part in parts)
    return GateChange(name, "same" if same else "changed", before, after, *kind)


def _notes(before: Document, after: Document) -> list[str]:
    notes = []
    if before["model"] != after["model"]:
        notes.append(f"The model changes from {before['model']} to {after['model']}; callers must request the new one.")
    old, new = source_of(before), source_of(after)
    if versions_differ(old.versions, new.versions):
        notes.append(f"The answering version changes from {', '.join(old.versions)} to {', '.join(new.versions)}.")
    if before.get("tolerance", 0) != after.get("tolerance", 0):
        notes.append(f"The tolerance changes from {before.get('tolerance', 0)} to {after.get('tolerance', 0)} levels.")
    if (by := grouped_by(after)) and field_of(by) and by != grouped_by(before):
        notes.append(
            f"Callers must now pass the field {subject_of(by)}. A row without it, or with a new value, escalates."
        )
    if gated_in(after) and not gated_in(before):
        notes.append("Upgrade Jevboard's clients first: one that does not know these promises escalates every row.")
    then, now = lists_in(before), lists_in(after)
    for qid, names in then.items():
        if freed := [name for name in names if name not in now.get(qid, ())]:
            notes.append(f"These answers to {qid} no longer always escalate: {', '.join(freed)}.")
    for qid in new.questions:
        if qid in old.questions and reworded(old, new, qid):
            notes.append(f"{qid} is worded differently; callers must ask it the new way.")
    return notes
