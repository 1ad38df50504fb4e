"""`jevboard calibrate`: what a remap of the confidences would fix."""

import json
from typing import Annotated

import typer

from app.server.cli.options import Bins, Cache, Json, keep_apart, read_run
from app.server.cli.output import STANDARD_OUTPUT, decimal, note, say, say_json, table, warn, write_out
from jevboard.errors import InputError
from jevboard.evals.recalibration import calibration_file, recalibrations
from jevboard.evals.recommend import MIN_ROWS


def calibrate(
    cache: Cache,
    bins: Bins = 10,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="Folds of the cross-validation.")] = 5,
    out: Annotated[str, typer.Option(metavar="FILE", help="The file to write, or - to print it.")] = "calibration.json",
    as_json: Json = False,
) -> None:
    """Measure what a remap of the confidences would fix. Writes calibration.json."""
    keep_apart(out, cache)
    outcomes = read_run(cache).outcomes
    fits = recalibrations(outcomes, bins, folds)
    if not fits:
        raise InputError(f"No question has the {MIN_ROWS} scored rows that a fit needs. Nothing was written.")
    skipped = sorted(set(outcomes.columns) - set(fits))
    if skipped:
        warn(f"Left out, with under {MIN_ROWS} scored rows: {', '.join(skipped)}.")
    document = calibration_file(outcomes.source, fits)

    if as_json and out != STANDARD_OUTPUT:
        say_json({"questions": fits, "skipped": skipped, "document": document})
    else:
        rows = (
            [qid, f"{fit.n:,}", decimal(fit.ece_raw), decimal(fit.ece_recalibrated), decimal(fit.midpoint)]
            for qid, fit in fits.items()
        )
        (note if out == STANDARD_OUTPUT else say)(
            f"ECE before and after an isotonic remap, cross-validated in {folds} folds. Gates stay on raw values.",
            *table(["Question", "Rows", "ECE", "Remapped", "Even odds at P(yes)"], rows),
        )
    write_out(out, (json.dumps(document, indent=2, allow_nan=False) + "\n").encode())
    if out != STANDARD_OUTPUT:
        note(f"Wrote {out}, with {len(fits)} of {len(outcomes.columns)} questions.")
