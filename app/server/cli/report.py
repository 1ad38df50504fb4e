"""`jevboard report`: accuracy, calibration and risk-coverage of a cache."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.server.cli.chart import reliability_svg
from app.server.cli.options import Bins, Cache, Json, keep_apart, read_run
from app.server.cli.output import decimal, dollars, note, percent, say, say_json, span, table, write_out
from jevboard.evals.questions import COMPOSITE, PRICE_PER_MILLION
from jevboard.evals.recommend import SOLID_ROWS
from jevboard.evals.report import QuestionReport, question_report
from jevboard.evals.samples import RunSetup
from jevboard.evals.slices import Slice, meta_field, slice_question
from jevboard.evals.usage import Usage
from jevboard.formats.problems import counted

_MISTAKES_SHOWN = 5


def report(
    cache: Cache,
    bins: Bins = 10,
    slice_by: Annotated[
        str | None, typer.Option("--slice", metavar="SPEC", help="Add a table by `length` or by `meta.<field>`.")
    ] = None,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the reliability chart in this file.")] = None,
    basis: Annotated[
        Literal["confidence", "probability"],
        typer.Option(help="Bin Jev's confidence, or the probability of the predicted answer."),
    ] = "confidence",
    as_json: Json = False,
) -> None:
    """Show accuracy, calibration and what each gate would do."""
    keep_apart(svg, cache)
    if slice_by:
        meta_field(slice_by)
    run = read_run(cache, slice_by or None)
    outcomes, usage = run.outcomes, run.usage(_price())
    reports = {name: question_report(outcomes, name, bins, basis) for name in outcomes.gate_names}
    slices = None
    if run.slicing:
        slices = [part for name in reports for part in slice_question(outcomes, name, run.slicing, bins)]
    if as_json:
        questions = {name: found for name, found in reports.items() if name != COMPOSITE}
        about = {"model": outcomes.source.model, "answered_by": outcomes.source.versions, "bins": bins, "basis": basis}
        say_json(
            about | {"questions": questions, "composite": reports.get(COMPOSITE), "usage": usage, "slices": slices}
        )
    else:
        say(*_heading(outcomes.source, len(outcomes), usage))
        for name, found in reports.items():
            say("", *_question(name, found, basis))
        if slices is not None:
            say("", f"By {slice_by}", *_slices(slices))
    if svg:
        write_out(str(svg.absolute()), reliability_svg(reports, basis).encode())
        note(f"Wrote {svg}.")


def _price() -> float:
    """Return the price of tokens. The settings are read only if it is set, since they load the HTTP client."""
    if not os.environ.get("JEVBOARD_PRICE_PER_MILLION"):
        return PRICE_PER_MILLION
    from jevboard.jev.settings import JevSettings, read_settings

    return read_settings(JevSettings).price_per_million


def _heading(source: RunSetup, rows: int, usage: Usage) -> list[str]:
    by = f", answered by {' and '.join(source.versions)}" if source.versions else ""
    lines = [
        f"{source.model}{by}: {counted(rows, 'row')}.",
        f"Usage: {usage.input_tokens:,} input tokens in {counted(usage.calls, 'call')}, about {dollars(usage.cost)}.",
    ]
    if usage.unmetered:
        lines.append(f"That leaves out {counted(usage.unmetered, 'call')} with no count of tokens.")
    if usage.near_limit:
        lines.append(f"Near or over Jev's context budget: {counted(usage.near_limit, 'row')}.")
    if usage.rejected:
        lines.append(f"Rejected by Jev: {counted(usage.rejected, 'row')}.")
    return lines


def _question(name: str, found: QuestionReport, basis: str) -> list[str]:
    kind = f"composite of {', '.join(found.questions)}" if found.questions else found.type
    lines = [f"{name} ({kind}, n = {found.n:,}{f', {found.unanswered:,} unanswered' * bool(found.unanswered)})"]
    if not found.n:
        return [*lines, "  No answer could be scored."]
    lines += [f"  {sentence}" for sentence in _sentences(found)]
    lines += [f"  Warning: {warning}" for warning in found.warnings]

    headings, noul = ["Gate", "Rows", "Coverage", "Accuracy", "95% range", "Escalation"], found.type == "noul"
    gates = [
        [f"{row.threshold:.2f}", f"{row.covered:,}", percent(row.coverage), percent(row.accuracy)]
        + [span(row.accuracy_range if row.covered else None), percent(row.escalation)]
        + [percent(row.yes_precision), percent(row.yes_recall)] * noul
        for row in found.risk_coverage
    ]
    lines += ["", *table(headings + ["Yes precision", "Yes recall"] * noul, gates)]
    if found.reliability:
        stated, seen = ("P(yes)", "Were yes") if noul and basis == "confidence" else (basis.capitalize(), "Right")
        places = 2 if 100 % len(found.reliability) == 0 else 3
        cells = (
            [
                f"{b.lo:.{places}f}-{b.hi:.{places}f}",
                f"{b.count:,}",
                percent(b.mean_prob),
                percent(b.rate),
                span(b.range),
            ]
            for b in found.reliability
            if b.count
        )
        lines += ["", *table([stated, "Rows", "Mean", seen, "95% range"], cells)]
    return lines


def _sentences(found: QuestionReport) -> list[str]:
    lines = [f"Accuracy {percent(found.accuracy)} ({span(found.accuracy_range)})."]
    for basis, measured in found.calibration.items():
        if measured:
            edges = "-".join(map(decimal, measured.ece_range))
            lines.append(f"On {basis}: ECE {decimal(measured.ece)} ({edges}), MCE {decimal(measured.mce)}.")
    if found.type == "score":
        lines.append(
            f"The level nearest the score is graded. Within one level: {percent(found.within_1)}. "
            f"Mean distance: {decimal(found.mean_distance)} levels."
        )
    if found.type == "noul":
        lines.append(f"On yes: precision {percent(found.yes_precision)}, recall {percent(found.yes_recall)}.")
    if fit := found.recalibration:
        lines.append(
            f"An isotonic remap would take ECE from {decimal(fit.ece_raw)} to {decimal(fit.ece_recalibrated)}."
        )
        if fit.midpoint is not None:
            lines.append(f"A yes is more likely than not from P(yes) = {fit.midpoint:.2f}.")
    wrong = sorted(
        (cell for cell in found.confusion or [] if cell.gold != cell.predicted),
        key=lambda cell: (-cell.count, cell.gold, cell.predicted),
    )
    if wrong:
        cells = (f"{cell.gold} as {cell.predicted} ({cell.count:,})" for cell in wrong[:_MISTAKES_SHOWN])
        lines.append(f"Most often mistaken: {', '.join(cells)}.")
    return lines


def _slices(slices: list[Slice]) -> list[str]:
    rows = (
        [
            s.question,
            s.slice,
            f"{s.n:,}{'*' if s.small else ' '}",
            percent(s.accuracy),
            span(s.accuracy_range),
            decimal(s.ece),
        ]
        for s in slices
    )
    lines = table(["Question", "Slice", "Rows ", "Accuracy", "95% range", "ECE"], rows, left=2)
    return lines + [f"  * Under {SOLID_ROWS} rows, so noisy."] * any(part.small for part in slices)
