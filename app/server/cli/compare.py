"""`jevboard compare`: what a second run fixes and breaks."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.server.cli.compare_markdown import markdown
from app.server.cli.options import Json, Tolerance, read_outcomes, read_thresholds_file
from app.server.cli.output import FAILED, decimal, percent, say, say_json, span, table, warn
from jevboard.errors import InputError
from jevboard.evals.compare import QuestionComparison, compare_runs
from jevboard.evals.contract import grouped_by
from jevboard.evals.regression import GateChange, Regression, regression

_VERDICTS = {"better": "B is better", "worse": "B is worse", "noise": "The difference is within noise"}


def compare(
    run_a: Annotated[Path, typer.Argument(metavar="A", help="The cache to compare against.")],
    run_b: Annotated[Path, typer.Argument(metavar="B", help="The cache of the new model or wording.")],
    tolerance: Tolerance = 0,
    target_accuracy: Annotated[
        float, typer.Option(metavar="A", help="Show each run's coverage at this accuracy.")
    ] = 0.95,
    fail_on: Annotated[
        Literal["worse"] | None, typer.Option(help="Exit 1 if B is worse beyond chance, over all its questions.")
    ] = None,
    thresholds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The thresholds.json in use: B must keep its gates' coverage.")
    ] = None,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print the result for a pull request.")] = False,
    as_json: Json = False,
) -> None:
    """Compare two runs on the rows that both answered."""
    if not 0 < target_accuracy <= 1:
        raise InputError(f"--target-accuracy is a fraction above 0 and up to 1, not {target_accuracy:g}.")
    if as_json and as_markdown:
        raise InputError("Give --json or --markdown, not both.")
    document = read_thresholds_file(thresholds) if thresholds else None
    a, b = (read_outcomes(run, grouped_by(document or {})) for run in (run_a, run_b))
    questions = compare_runs(a, b, tolerance, target_accuracy)
    result = regression(a, b, questions, document)
    sides = [
        f"{side}: {path}, {source.model}" + f", answered by {' and '.join(source.versions)}" * bool(source.versions)
        for side, path, source in (("A", run_a, a.source), ("B", run_b, b.source))
    ]
    if as_json:
        models, versions = [a.source.model, b.source.model], [a.source.versions, b.source.versions]
        say_json({"models": models, "answered_by": versions, "questions": questions, "regression": result})
    elif as_markdown:
        say(*markdown(_headline(result, questions), sides, questions, result))
    else:
        say(*sides)
        for qid, found in questions.items():
            say("", *_question(qid, found))
        if result.gates:
            say(
                "",
                *table(["Live gate", "Status", "Threshold", "Covered in A", "In B"], map(_gate, result.gates), left=2),
            )
        if fail_on or thresholds:
            say("", *_headline(result, questions))
            warn(*result.warnings)
    if fail_on and result.found:
        raise typer.Exit(FAILED)
    if fail_on and result.doubts:
        raise InputError(" ".join(["The runs cannot be compared.", *result.doubts]))


def _headline(result: Regression, questions: dict[str, QuestionComparison]) -> list[str]:
    """Return the finding, and then its reasons."""
    reasons = [
        f"{qid} is worse: B fixes {questions[qid].fixes:,} and breaks {questions[qid].breaks:,}."
        for qid in result.worse
    ]
    reasons += [
        f"The gate {gate.name} covers {gate.covered[1]:,} of {gate.paired:,} states in B, and {gate.covered[0]:,} in A."
        for gate in result.gates
        if gate.dropped
    ]
    if reasons or result.doubts:
        return ["B is a regression." if reasons else "No verdict.", *reasons, *result.doubts]
    return ["No regression beyond chance."] + [
        f"{qid} is worse taken alone, but that is within chance among {len(questions):,} questions."
        for qid, found in questions.items()
        if found.verdict == "worse"
    ]


def _gate(gate: GateChange) -> list[str]:
    shares = (percent(covered / gate.paired) for covered in gate.covered)
    return [gate.name, "coverage dropped" if gate.dropped else "kept", str(gate.threshold), *shares]


def _question(qid: str, found: QuestionComparison) -> list[str]:
    reworded = ", reworded" * (found.reworded and found.paired > 0)
    lines = [f"{qid} ({found.type}, {found.paired:,} paired, {found.unpaired:,} unpaired{reworded})"]
    if any(found.repeats):
        lines.append("  Left out for repeating an earlier row's state: {:,} in A and {:,} in B.".format(*found.repeats))
    if not found.paired:
        return [*lines, "  No state was scored in both runs."]
    low, high = found.difference_range
    change = f"{(found.difference or 0) * 100:+.1f} points ({low * 100:+.1f} to {high * 100:+.1f})"
    rows = (
        [side, percent(accuracy), span(edges), decimal(ece), percent(gate.coverage) if gate else "no gate"]
        for side, accuracy, edges, ece, gate in zip(
            "AB", found.accuracy, found.accuracy_range, found.ece, found.gates, strict=True
        )
    )
    return [
        *lines,
        f"  {_VERDICTS[found.verdict]}: {change}, McNemar's p = {found.p_value:.2g}.",
        f"  B fixes {found.fixes:,} and breaks {found.breaks:,}. The runs agree on {percent(found.agreement)}; "
        f"both are right on {found.both_right:,} and wrong on {found.both_wrong:,}.",
        *table(["Run", "Accuracy", "95% range", "ECE", f"Coverage at {found.target * 100:g}%"], rows),
    ]
