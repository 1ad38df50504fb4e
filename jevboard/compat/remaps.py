"""Isotonic recalibration, measured and never applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jevboard.compat.metrics import bin_by_confidence, claims_of, ece
from jevboard.compat.scored import Scored
from jevboard.evals import recalibration as fits
from jevboard.evals.arrays import totals
from jevboard.evals.samples import RunSetup


@dataclass(frozen=True)
class Step:
    """The raw values seen from `x_lo` to `x_hi` came true at the rate `value`."""

    x_lo: float
    x_hi: float
    value: float


@dataclass(frozen=True)
class Recalibration:
    """What a remap would do for one question.

    `ece_cv` is cross-validated. For a Noul, `midpoint` is the lowest raw P(yes) that is a yes half of the time.
    """

    qid: str
    kind: str
    n: int
    ece_raw: float
    ece_cv: float
    steps: list[Step]
    midpoint: float | None = None


def isotonic(pairs: Sequence[tuple[float, bool]]) -> list[Step]:
    """Fit a rising step function to pairs of (raw value, outcome)."""
    if not len(pairs):
        return []
    values, codes = np.unique(np.array([raw for raw, _ in pairs], np.float64), return_inverse=True)
    hits = totals(codes, np.array([outcome for _, outcome in pairs], np.bool_), len(values))
    return [Step(*step) for step in fits.fit_steps(values, np.bincount(codes), hits).tolist()]


def recalibration(
    qid: str, kind: str, items: Sequence[Scored], bins: int = 10, folds: int = fits.FOLDS
) -> Recalibration:
    """Measure the ECE before and after an isotonic remap. Each row is remapped by a fit on the other folds."""
    if fit := fits.recalibrate(*claims_of(items), noul=kind == "noul", bins=bins, folds=folds):
        return recalibration_of(qid, kind, fit)
    raw = ece(bin_by_confidence(items, bins))  # one row leaves nothing to fit on, so nothing improves
    return Recalibration(qid, kind, len(items), raw, raw, isotonic([(item.prob, item.outcome) for item in items]))


def calibration_document(recs: Sequence[Recalibration], model: str, stamp: str) -> dict[str, Any]:
    """Build calibration.json, with `stamp` as its `generatedAt`."""
    source = RunSetup(model, [], {rec.qid: {"type": rec.kind} for rec in recs})
    return fits.calibration_file(source, {rec.qid: _fit_of(rec) for rec in recs}, stamp)


def recalibration_of(qid: str, kind: str, fit: fits.Recalibration) -> Recalibration:
    steps = [Step(*step) for step in fit.steps]
    return Recalibration(qid, kind, fit.n, fit.ece_raw, fit.ece_recalibrated, steps, fit.midpoint)


def _fit_of(rec: Recalibration) -> fits.Recalibration:
    steps = [(step.x_lo, step.x_hi, step.value) for step in rec.steps]
    return fits.Recalibration(rec.n, rec.ece_raw, rec.ece_cv, steps, rec.midpoint)
