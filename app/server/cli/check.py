"""`jevboard check`: whether a thresholds.json still holds on new rows."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.server.cli.options import Cache, Json, read_outcomes, read_thresholds_file
from app.server.cli.output import FAILED, percent, say, say_json, span, table, warn
from jevboard.errors import InputError
from jevboard.evals import drift
from jevboard.evals.contract import grouped_by, is_paused
from jevboard.evals.drift import Check, GateCheck

_OPENINGS = {"ok": "No gate has drifted", "failed": "The check failed", "inconclusive": "The check is inconclusive"}


def check(
    cache: Cache,
    thresholds: Annotated[Path, typer.Option(metavar="FILE", help="The thresholds.json in use.")],
    rule: Annotated[
        Literal["exact", "running", "classic"],
        typer.Option(
            help="exact allows for chance in both samples. running tests a gate's floor. classic is jev-eval's."
        ),
    ] = "exact",
    as_json: Json = False,
) -> None:
    """Apply a thresholds.json to newly labeled rows. Exit 1 if it no longer holds."""
    document = read_thresholds_file(thresholds)
    if is_paused(document):
        raise InputError(f"{thresholds} is a paused channel's file, which has no gates. Give a revision's own file.")
    result = drift.check(document, read_outcomes(cache, grouped_by(document)), rule)
    if as_json:
        say_json(result)
    else:
        say(*_lines(result))
    if result.status == "inconclusive":
        warn("Gates could not be judged, so exit code 0 does not say that they hold.")
    if result.status == "failed":
        raise typer.Exit(FAILED)


def _lines(result: Check) -> list[str]:
    lines = [f"{_OPENINGS[result.status]}, by the {result.rule} rule.", *result.reasons]
    if result.gates:
        headings = ["Gate", "Status", "Threshold", "Recorded", "Now", "95% range", "Rows", "Coverage", "Could show"]
        lines += ["", *table(headings, map(_row, result.gates), left=2)]
    if any(gate.missed for gate in result.gates):
        lines.append("  A limit on misses counts the rows that truly have its answer, and gives the share not missed.")
    if any(gate.detectable_drop is not None for gate in result.gates):
        lines.append("  Could show: the smallest fall that this many rows would reveal four times in five.")
    return lines + [f"Warning: {warning}" for warning in result.warnings]


def _row(gate: GateCheck) -> list[str]:
    return [
        gate.name,
        gate.status,
        "-" if gate.missed else str(gate.threshold),
        percent(gate.recorded),
        percent(gate.accuracy),
        span(gate.now.accuracy_range if gate.covered else None),
        f"{gate.covered:,}",
        "-" if gate.missed else f"{percent(gate.then.coverage)} to {percent(gate.coverage)}",
        "-" if gate.detectable_drop is None else f"{gate.detectable_drop * 100:.1f} points",
    ]
