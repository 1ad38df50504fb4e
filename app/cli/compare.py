"""`jevboard compare`: what a second run fixes and breaks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import Json, Tolerance, read_run
from app.cli.output import decimal, percent, say, say_json, span, table
from jevboard.errors import InputError

if TYPE_CHECKING:
    from jevboard.evals.compare import QuestionComparison

_VERDICTS = {"better": "B is better", "worse": "B is worse", "noise": "The difference is within noise"}


def compare(
    run_a: Annotated[Path, typer.Argument(metavar="A", help="The cache to compare against.")],
    run_b: Annotated[Path, typer.Argument(metavar="B", help="The cache of the new model or wording.")],
    tolerance: Tolerance = 0,
    target_accuracy: Annotated[
        float, typer.Option(metavar="A", help="Show each run's coverage at this accuracy.")
    ] = 0.95,
    as_json: Json = False,
) -> None:
    """Compare two runs on the rows that both answered."""
    from jevboard.evals.compare import compare_runs

    if not 0 < target_accuracy <= 1:
        raise InputError(f"--target-accuracy is a fraction above 0 and up to 1, not {target_accuracy:g}.")
    a, b = read_run(run_a).outcomes, read_run(run_b).outcomes
    questions = compare_runs(a, b, tolerance, target_accuracy)
    if as_json:
        models, versions = [a.source.model, b.source.model], [a.source.versions, b.source.versions]
        say_json({"models": models, "answered_by": versions, "questions": questions})
        return
    for side, path, source in (("A", run_a, a.source), ("B", run_b, b.source)):
        by = f", answered by {' and '.join(source.versions)}" if source.versions else ""
        say(f"{side}: {path}, {source.model}{by}")
    for qid, found in questions.items():
        say("", *_question(qid, found))


def _question(qid: str, found: "QuestionComparison") -> list[str]:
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
