"""What an isotonic remap of the confidences would fix. It is measured and never applied."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Floats, Ints, Mask, shuffled, totals
from jevboard.evals.calibration import calibration, claims
from jevboard.evals.contract import timestamp
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import MIN_ROWS
from jevboard.evals.samples import RunSetup

FOLDS = 5
Step = tuple[float, float, float]


@dataclass(frozen=True)
class Recalibration:
    """`steps` are (lowest raw value, highest raw value, calibrated value), fitted on all rows.

    `ece_recalibrated` remaps each row by a fit on the other folds. `midpoint`, for a Noul, is the lowest raw P(yes)
    whose calibrated value reaches 0.5.
    """

    n: int
    ece_raw: float
    ece_recalibrated: float
    steps: list[Step]
    midpoint: float | None


def fit_steps(values: Floats, rows: Ints, hits: Ints) -> Floats:
    """Fit the non-decreasing step function nearest the outcomes at ascending `values`, and return one step a row.

    This pools adjacent violators itself, since importing SciPy's takes longer than the rest of `jevboard report`.
    """
    seen = rows > 0
    lows, highs, rows, hits = values[seen], values[seen], rows[seen], hits[seen]
    while not (rises := np.diff(hits / rows, prepend=-1) > 1e-12).all():
        starts = np.flatnonzero(rises)
        lows, highs = lows[starts], np.maximum.reduceat(highs, starts)
        rows, hits = np.add.reduceat(rows, starts), np.add.reduceat(hits, starts)
    return np.column_stack([lows, highs, hits / rows])


def remap(steps: Floats, raw: Floats) -> Floats:
    """Map each raw value to the first step that reaches it, or else to the last step."""
    return np.take(steps[:, 2], np.searchsorted(steps[:, 1], raw), mode="clip")


def folds_of(rows: int, folds: int = FOLDS) -> Ints:
    """Return the cross-validation fold of each row."""
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
    fold = np.empty(rows, np.int32)
    fold[shuffled(rows, 0)] = np.arange(rows) % min(folds, max(rows, 1))
    return fold


def recalibrate(
    stated: Floats, outcome: Mask, *, noul: bool, bins: int = 10, folds: int = FOLDS
) -> Recalibration | None:
    """Fit and cross-validate a remap, from one entry for each row, in row order."""
    rows = np.ones(len(stated), np.int64)
    return recalibrate_cells(stated, outcome, rows, folds_of(len(stated), folds), noul=noul, bins=bins)


def recalibrate_cells(
    stated: Floats, outcome: Mask, rows: Ints, fold: Ints, *, noul: bool, bins: int
) -> Recalibration | None:
    """Fit and cross-validate a remap, where each entry stands for `rows` rows of one fold.

    Fewer than two rows leave nothing to fit on, and give None.
    """
    raw = calibration(stated, outcome, bins, rows=rows)
    if raw is None or raw.n < 2:
        return None
    values, code = np.unique(stated, return_inverse=True)

    def fit(counted: Ints) -> Floats:
        return fit_steps(values, totals(code, counted, len(values)), totals(code, counted * outcome, len(values)))

    remapped = np.empty(len(stated))
    for test in (fold == one for one in np.unique(fold)):
        remapped[test] = remap(fit(rows * ~test), stated[test])
    after = calibration(remapped, outcome, bins, rows=rows) or raw
    steps = [(low, high, value) for low, high, value in fit(rows).tolist()]
    midpoint = next((low for low, _, value in steps if value >= 0.5), None) if noul else None
    return Recalibration(raw.n, raw.ece, after.ece, steps, midpoint)


def recalibrations(outcomes: Outcomes, bins: int = 10, folds: int = FOLDS) -> dict[str, Recalibration]:
    """Fit a remap for each question that has enough rows for the result to be more than noise."""
    found = {}
    for qid, column in sorted(outcomes.columns.items()):
        made = claims(outcomes, qid, outcomes.gated(qid))
        if len(made.index) >= MIN_ROWS and (
            result := recalibrate(made.stated, made.outcome, noul=column.kind == "noul", bins=bins, folds=folds)
        ):
            found[qid] = result
    return found


def calibration_file(source: RunSetup, fits: Mapping[str, Recalibration], stamp: str | None = None) -> dict[str, Any]:
    """Build calibration.json."""
    questions = {
        qid: {
            "type": source.questions[qid]["type"],
            "input": "noul" if source.questions[qid]["type"] == "noul" else "confidence",
            "n": fit.n,
            "eceRaw": round(fit.ece_raw, 4),
            "eceRecalibrated": round(fit.ece_recalibrated, 4),
            "steps": [[round(number, 6) for number in step] for step in fit.steps],
        }
        for qid, fit in fits.items()
    }
    heading = {"version": 1, "model": source.model, "generatedAt": stamp or timestamp(), "method": "isotonic"}
    return heading | {"questions": questions}
