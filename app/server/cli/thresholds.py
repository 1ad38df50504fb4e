"""`jevboard thresholds`: recommend gates and write thresholds.json."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from app.server.cli.options import Cache, Json, Tolerance, keep_apart, read_outcomes, read_thresholds_file
from app.server.cli.output import STANDARD_OUTPUT, note, percent, say, say_json, span, warn, write_out
from jevboard.compat.goals import goal_of
from jevboard.errors import InputError
from jevboard.evals.applying import leading_first
from jevboard.evals.contract import Document, build_document
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.questions import gated_ids
from jevboard.evals.readers import dropped_gates, hazards
from jevboard.evals.recommend import Gate, GateStatus, limiting_question
from jevboard.evals.samples import Evidence
from jevboard.formats.thresholds import thresholds_bytes

_FLAGS = {"resamples": "--bootstrap", "targets": "--target-for", "group_targets": "--group-target"}
_SCORED = {"bootstrap": "out of bag", "holdout": "on the held-out rows", "none": "on the same rows, which flatters it"}


def thresholds(
    cache: Cache,
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="A", help="Take the loosest gate that is this accurate, such as 0.95.")
    ] = None,
    max_escalation: Annotated[
        float | None, typer.Option(metavar="E", help="Take the strictest gate that escalates at most this share.")
    ] = None,
    yes_precision: Annotated[
        str | None, typer.Option(metavar="P[,P...]", help="Find where a Noul's yes is right this often.")
    ] = None,
    target_for: Annotated[
        list[str] | None, typer.Option(metavar="ID=A", help="Give one question its own target accuracy.")
    ] = None,
    certify: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Meet the targets with this confidence, such as 0.95.")
    ] = None,
    escalate: Annotated[
        list[str] | None,
        typer.Option(metavar="ID=OPTION", help="Always send this answer to a person. auto finds the weak options."),
    ] = None,
    gated: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Let only these questions decide whether a row acts.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="meta.FIELD|ID", help="Pick a gate for each value of a field, or each answer.")
    ] = None,
    group_target: Annotated[
        list[str] | None,
        typer.Option("--group-target", "--group-targets", metavar="GROUP=A", help="Give a group its own target."),
    ] = None,
    max_missed: Annotated[
        list[str] | None,
        typer.Option(metavar="ID=OPTION=M", help="Act on at most this share of a true option as something else."),
    ] = None,
    bootstrap: Annotated[
        int | None, typer.Option(metavar="N", help="Score gates out of bag in N resamples. The default, with 1000.")
    ] = None,
    holdout: Annotated[
        float | None, typer.Option(metavar="FRACTION", help="Score gates on this share of rows; pick on the rest.")
    ] = None,
    no_guard: Annotated[bool, typer.Option("--no-guard", help="Score gates on the rows they were picked on.")] = False,
    tolerance: Tolerance = 0,
    seed: Annotated[int, typer.Option(metavar="S", help="Seeds the resamples or the split.")] = 0,
    out: Annotated[str, typer.Option(metavar="FILE", help="The file to write, or - to print it.")] = "thresholds.json",
    as_json: Json = False,
) -> None:
    """Recommend gates for a goal, and write thresholds.json."""
    if (bootstrap is not None) + (holdout is not None) + no_guard > 1:
        raise InputError("Give one guard: --bootstrap, --holdout or --no-guard.")
    goal = _goal(
        target_accuracy=target_accuracy,
        max_escalation=max_escalation,
        yes_precision=None if yes_precision is None else _precisions(yes_precision),
        targets=dict(_share_of(text, "--target-for", "a question", "team=0.9") for text in target_for or []),
        gated=[qid for text in gated or [] for qid in text.split(",")],
        by=by,
        group_targets=dict(_share_of(text, "--group-target", "a group", "fraud=0.99") for text in group_target or []),
        max_missed=_limits(max_missed or []),
        certify=certify,
        escalate=_listed(escalate or []),
        guard="none" if no_guard else None,
        resamples=bootstrap,
        holdout=holdout,
        tolerance=tolerance,
        seed=seed,
    )
    keep_apart(out, cache)
    outcomes = read_outcomes(cache, goal.by)
    evidence = outcomes.evidence()
    gates = gates_for(outcomes, goal, evidence)
    refusal = _refusal(evidence, gates)
    document = None if refusal else build_document(evidence, goal, gates)

    if as_json and out != STANDARD_OUTPUT:
        say_json({"gates": gates, "document": document})
    else:
        (note if out == STANDARD_OUTPUT else say)(*_lines(evidence, goal, gates))
    if document is None:
        raise InputError(f"{refusal} Nothing was written.")
    warn(*_hazards(out, document))
    write_out(out, thresholds_bytes(document))
    if out != STANDARD_OUTPUT:
        note(f"Wrote {out}, with {sum(gate.usable for gate in gates)} of {len(gates)} gates.")


def _precisions(text: str) -> list[float]:
    try:
        return [float(part) for part in text.strip(", ").split(",")]
    except ValueError:
        raise InputError(f"--yes-precision takes fractions, as in 0.9,0.7, not {text!r}.") from None


def _share_of(text: str, flag: str, subject: str, example: str) -> tuple[str, float]:
    name, _, share = text.rpartition("=")
    try:
        return name, float(share)
    except ValueError:
        raise InputError(f"{flag} takes {subject} and a fraction, as in {example}, not {text!r}.") from None


def _limits(given: list[str]) -> dict[str, dict[str, float]]:
    limits: dict[str, dict[str, float]] = {}
    for text in given:
        both, limit = _share_of(text, "--max-missed", "a question, an option", "team=fraud=0.02")
        qid, equals, option = both.partition("=")
        if not equals:
            raise InputError(f"--max-missed takes a question and an option, as in team=fraud=0.02, not {text!r}.")
        limits.setdefault(qid, {})[option] = limit
    return limits


def _listed(given: list[str]) -> str | dict[str, list[str]] | None:
    if given == ["auto"]:
        return "auto"
    lists: dict[str, list[str]] = {}
    for text in given:
        qid, equals, option = text.partition("=")
        if not equals:
            raise InputError(
                f"--escalate takes auto alone, or a question and an option, as in team=fraud, not {text!r}."
            )
        lists.setdefault(qid, []).append(option)
    return lists or None


def _goal(**fields: Any) -> Goal:
    try:
        return goal_of(**fields)
    except InputError as error:
        names = re.compile(rf"\b({'|'.join(fields)})\b")
        message = names.sub(lambda name: _FLAGS.get(name[0], "--" + name[0].replace("_", "-")), error.detail)
        raise InputError(message) from None


def _refusal(evidence: Evidence, gates: list[Gate]) -> str | None:
    if len(evidence.source.versions) > 1:
        versions = " and ".join(evidence.source.versions)
        return f"The cache mixes the answers of {versions}. Repeat `jevboard run` to have one version answer them all."
    if not gates:
        return "--yes-precision is for Noul questions, and the cache has none."
    if gates[0].promise and not gates[0].usable:
        return "No gate keeps every promise."
    return None if any(gate.usable for gate in gates) else "No gate meets the goal."


def _hazards(out: str, document: Document) -> list[str]:
    """Say what could break a reader: a missing composite, or a gate that the file at `out` has and this one lacks."""
    found = hazards(None, document)
    if out != STANDARD_OUTPUT and Path(out).is_file():
        try:
            before = read_thresholds_file(Path(out))
        except InputError:
            return found
        if dropped := dropped_gates(before, document):
            found.append(f"The new {out} drops gates that the old one had: {', '.join(sorted(dropped))}.")
    return found


def _lines(evidence: Evidence, goal: Goal, gates: list[Gate]) -> list[str]:
    lines = []
    for gate in leading_first(gates):
        if gate.promise:
            lines += _promises(gate, goal)
            continue
        kind = {"composite": f"composite of {', '.join(gated_ids(evidence.source.questions))}", "yes": "yes cut-point"}
        status = "" if gate.status is GateStatus.OK else f": {gate.status}"
        lines.append(f"{gate.name} ({kind.get(gate.type, gate.type)}, n = {gate.n:,}){status}")
        lines += [f"  {sentence}" for sentence in _sentences(gate, goal)]
        if unanswered := (evidence.yes if gate.type == "yes" else evidence.gates)[gate.question].unscored:
            lines.append(f"  Unanswered rows count as escalated, and there are {unanswered:,}.")
        if gate.type == "composite" and gate.status is not GateStatus.REFUSED:
            lines.append(
                f"  Readers use this gate, not the questions' own. {limiting_question(evidence, goal)} limits it."
            )
    return lines


def _promises(row: Gate, goal: Goal) -> list[str]:
    lines = [f"A row is decided by {', '.join(row.gated)}" + f", with a gate for each {row.by}" * bool(row.by) + "."]
    if row.by and row.in_sample:
        lines.append(
            f"Together they handle {row.in_sample.covered:,} of {row.in_sample.n:,} rows ({percent(row.handled)})."
        )
    if row.ungrouped:
        lines.append(f"Rows with no {row.by} escalate, and there are {row.ungrouped:,}.")
    for gate in row.parts:
        lines.append(f"{gate.name} (n = {gate.n:,})" + ("" if gate.status == "ok" else f": {gate.status}"))
        if gate.missed and gate.usable:
            level = f"Certified with {gate.certified * 100:g}% confidence" if gate.certified else "It is not certified"
            missed, limit = (percent(1 - (share or 0)) for share in (gate.accuracy, gate.target))
            lines.append(f"  {missed} are acted on as something else, within the limit of {limit}. {level}.")
        else:
            lines += [f"  {sentence}" for sentence in _sentences(gate, goal)]
        if gate.pooled:
            lacking = ", ".join(f"{value} ({lacks:,})" for value, lacks in gate.pooled.items())
            lines.append(f"  It pools these, which lack so many labels for a gate of their own: {lacking}.")
    return lines


def _sentences(gate: Gate, goal: Goal) -> list[str]:
    lines = [gate.reason or ""] if gate.in_sample is None else _figures(gate, goal)
    lines += [f"Always escalated for {qid}: {', '.join(names)}." for qid, names in (gate.escalate or {}).items()]
    if plain := gate.plain:
        said = f"at {plain.threshold}, which handles {percent(plain.handled)}" if plain.usable else "none"
        lines.append(f"The gate without --escalate, for readers that ignore the policy: {said}.")
    return lines


def _figures(gate: Gate, goal: Goal) -> list[str]:
    assert gate.in_sample
    measure = "precision" if gate.type == "yes" else "accuracy"
    counted = f"{gate.in_sample.covered:,} of {gate.in_sample.n:,} rows ({percent(gate.handled)})"
    result = f"{counted} at {percent(gate.accuracy)} {measure}"
    if gate.certified and gate.target:
        result += f". Certified: at least {gate.target * 100:g}% {measure}, with {gate.certified * 100:g}% confidence."
    else:
        result += f" ({span(gate.accuracy_range)}). It is an estimate, and is not certified."
    if gate.type == "yes":
        lines = [
            f"From P(yes) = {gate.threshold}: flags {result}",
            f"It catches {percent(gate.recall)} of the real yeses.",
        ]
    else:
        lines = [f"Gate at {gate.threshold}: handles {result}"]
    lines.append(f"The {measure} is measured {_SCORED[goal.guard]}.")
    if goal.guard != "none":
        lines[-1] += f" Unguarded, on all rows, it is {percent(gate.in_sample.accuracy)}."
    if gate.threshold_range:
        low, high = gate.threshold_range
        missed = f" In {gate.misses:,} of {goal.resamples:,} no gate met the goal." * bool(
            gate.misses and not gate.values
        )
        picks = f"{low if low == high else f'{low} to {high}'}"
        lines.append(f"95% of resamples pick {picks}, and their mean coverage is {percent(gate.coverage)}.{missed}")
    return [*lines, gate.reason] if gate.reason else lines
