"""Reliability bins, ECE and MCE: whether a stated confidence matches how often answers are right."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jevboard.errors import InputError
from jevboard.evals.arrays import Floats, Ints, Mask, totals
from jevboard.evals.intervals import Z95, Range, ratio, wilson
from jevboard.evals.outcomes import Gated, Outcomes

Basis = Literal["confidence", "probability"]
ECE_WARNING = 0.1


@dataclass(frozen=True)
class Claims:
    """For the rows at `index`, a stated probability and whether it came true."""

    index: Ints
    stated: Floats
    outcome: Mask


@dataclass(frozen=True)
class Bin:
    lo: float
    hi: float
    count: int
    mean_prob: float | None
    rate: float | None
    range: Range


@dataclass(frozen=True)
class Calibration:
    n: int
    ece: float
    ece_range: Range
    mce: float
    reliability: list[Bin]


def claims(outcomes: Outcomes, name: str, gated: Gated, basis: Basis = "confidence") -> Claims:
    """Pair what each answer stated with what happened.

    On the confidence basis, that is the confidence and being right, or a Noul's P(yes) and being a yes.

    On the probability basis, the predicted answer's probability against being right, for the rows that have one.
    """
    index, correct = gated.index, gated.sample.correct()
    column = outcomes.columns.get(name)
    if basis == "probability":
        stated = column.probability[index] if column else np.full(len(index), math.nan)
        known = ~np.isnan(stated)
        return Claims(index[known], stated[known], correct[known])
    if column and column.kind == "noul":
        return Claims(index, column.value[index], column.gold[index] == 1)
    return Claims(index, gated.sample.confidence, correct)


def bin_of(stated: Floats, bins: int, basis: Basis = "confidence") -> Ints:
    """Return each value's bin.

    A confidence bin includes its lower edge, and a probability bin its upper edge. The end bins include 0 and 1.
    """
    if bins < 1:
        raise InputError(f"There must be at least 1 bin, not {bins}.")
    scaled = np.round(stated * bins, 9)  # 0.58 × 50 is 28.999999999999996
    index: Ints = (np.floor(scaled) if basis == "confidence" else np.ceil(scaled) - 1).clip(0, bins - 1).astype(int)
    return index


def calibration(
    stated: Floats, outcome: Mask, bins: int = 10, basis: Basis = "confidence", rows: Ints | None = None
) -> Calibration | None:
    """Measure calibration, or return None for no rows. Each entry stands for `rows` rows. Empty bins are kept.

    The range of ECE is a normal approximation with each bin's sign fixed.
    """
    rows = np.ones(len(stated), np.int64) if rows is None else rows
    if (n := int(rows.sum())) == 0:
        return None
    index = bin_of(stated, bins, basis)
    counts, hits = totals(index, rows, bins), totals(index, rows * outcome, bins)
    sums = np.bincount(index, rows * stated, bins)
    gaps = hits - sums
    ece = float(np.abs(gaps).sum() / n)
    margin = Z95 * math.sqrt(max(float(np.average((outcome - stated) ** 2, weights=rows)) - ece**2, 0) / n)
    reliability = [
        Bin(i / bins, (i + 1) / bins, count, ratio(total, count), ratio(hit, count), wilson(hit, count))
        for i, (count, hit, total) in enumerate(zip(counts.tolist(), hits.tolist(), sums.tolist(), strict=True))
    ]
    mce = float((np.abs(gaps) / np.maximum(counts, 1)).max())
    return Calibration(n, ece, (max(ece - margin, 0.0), min(ece + margin, 1.0)), mce, reliability)
