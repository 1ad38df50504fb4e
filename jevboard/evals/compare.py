"""Two runs over the same states: what the second fixes and breaks, and whether that is more than noise."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jevboard.evals import guards
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.calibration import calibration
from jevboard.evals.curves import Curve, Point
from jevboard.evals.intervals import Z95, Range, ratio, wilson
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.picks import TargetAccuracy
from jevboard.evals.samples import RunSetup, Sample

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Pairing:
    """The states that both runs scored on a question, each by its first row, in the first run's order."""

    index: tuple[Ints, Ints]
    samples: tuple[Sample, Sample]
    agree: Mask
    unpaired: int


@dataclass(frozen=True)
class QuestionComparison:
    """Pairs are (a, b). `gates` are each run's loosest at `target` on the paired rows, with no guard.

    `flips` counts changed predictions. `crossings` counts rows that fall on different sides of a's gate, and
    `flips_past_gate` the flips that it would have let through in either run.
    """

    type: str
    paired: int
    unpaired: int
    reworded: bool
    accuracy: tuple[float | None, float | None]
    accuracy_range: tuple[Range, Range]
    ece: tuple[float | None, float | None]
    agreement: float | None
    both_right: int
    both_wrong: int
    fixes: int
    breaks: int
    p_value: float
    difference: float | None
    difference_range: Range
    verdict: Literal["better", "worse", "noise", "unpaired"]
    target: float
    gates: tuple[Point | None, Point | None]
    flips: int
    crossings: int
    flips_past_gate: int


def mcnemar(fixes: int, breaks: int) -> float:
    """The exact two-sided p-value that fixes and breaks are equally likely.

    >>> round(mcnemar(9, 1), 6)
    0.021484
    """
    from scipy.special import bdtr  # a third of a second to import

    return min(1.0, 2 * float(bdtr(min(fixes, breaks), fixes + breaks, 0.5))) if fixes + breaks else 1.0


def difference_range(fixes: int, breaks: int, paired: int) -> Range:
    """The 95% range of a paired difference in accuracy (Agresti and Min, 2005)."""
    fixed, broken, n = fixes + 0.5, breaks + 0.5, paired + 2
    centre, half = (fixed - broken) / n, Z95 * math.sqrt(fixed + broken - (fixed - broken) ** 2 / n) / n
    return max(centre - half, -1.0), min(centre + half, 1.0)


def reworded(a: RunSetup, b: RunSetup, qid: str) -> bool:
    """Whether the question differs, in its order of options too where both sides have kept that."""
    first, second = a.questions.get(qid), b.questions.get(qid)
    if first is None or first != second:
        return True
    ordered = a.as_sent and b.as_sent and first["type"] == "choice"
    return ordered and list(first["criteria"]) != list(b.questions[qid]["criteria"])


def pair(a: Outcomes, b: Outcomes, qid: str) -> Pairing:
    (index_a, sample_a), (index_b, sample_b) = _first_rows(a, qid), _first_rows(b, qid)
    states_a, states_b = unsigned(a.state[index_a]), unsigned(b.state[index_b])
    _, in_a, in_b = np.intersect1d(states_a, states_b, assume_unique=True, return_indices=True)
    order = np.argsort(in_a)
    in_a, in_b = in_a[order], in_b[order]
    rows_a, rows_b = index_a[in_a], index_b[in_b]
    agree = np.zeros(0, np.bool_)
    if len(order):
        column_a, column_b = a.columns[qid], b.columns[qid]
        as_b = np.array([column_b.names.index(name) if name in column_b.names else -2 for name in column_a.names])
        agree = as_b[column_a.predicted[rows_a]] == column_b.predicted[rows_b]
    unpaired = len(index_a) + len(index_b) - 2 * len(order)
    return Pairing((rows_a, rows_b), (sample_a.take(in_a), sample_b.take(in_b)), agree, unpaired)


def compare_question(a: Outcomes, b: Outcomes, qid: str, tolerance: int, target: float) -> QuestionComparison:
    pairing = pair(a, b, qid)
    sample_a, sample_b = pairing.samples
    right_a, right_b = sample_a.correct(tolerance), sample_b.correct(tolerance)
    paired, hits_a, hits_b = len(right_a), int(right_a.sum()), int(right_b.sum())
    fixes, breaks = int((right_b & ~right_a).sum()), int((right_a & ~right_b).sum())
    p_value = mcnemar(fixes, breaks)
    gate_a, gate_b = _gate(sample_a, tolerance, target), _gate(sample_b, tolerance, target)
    past_a, past_b = (sample.confidence >= (gate_a.cut if gate_a else math.inf) for sample in pairing.samples)
    return QuestionComparison(
        type=(a.source.questions | b.source.questions)[qid]["type"],
        paired=paired,
        unpaired=pairing.unpaired,
        reworded=reworded(a.source, b.source, qid),
        accuracy=(ratio(hits_a, paired), ratio(hits_b, paired)),
        accuracy_range=(wilson(hits_a, paired), wilson(hits_b, paired)),
        ece=(_ece(a, qid, pairing.index[0], right_a), _ece(b, qid, pairing.index[1], right_b)),
        agreement=ratio(pairing.agree.sum(), paired),
        both_right=hits_a - breaks,
        both_wrong=paired - hits_a - fixes,
        fixes=fixes,
        breaks=breaks,
        p_value=p_value,
        difference=ratio(fixes - breaks, paired),
        difference_range=difference_range(fixes, breaks, paired),
        verdict=_verdict(paired, fixes, breaks, p_value),
        target=target,
        gates=(gate_a, gate_b),
        flips=int((~pairing.agree).sum()),
        crossings=int((past_a != past_b).sum()),
        flips_past_gate=int((~pairing.agree & (past_a | past_b)).sum()),
    )


def compare_runs(a: Outcomes, b: Outcomes, tolerance: int = 0, target: float = 0.95) -> dict[str, QuestionComparison]:
    """Every question of either run. Rows that only one scored are counted as unpaired, never dropped."""
    return {qid: compare_question(a, b, qid, tolerance, target) for qid in sorted(a.columns | b.columns)}


def _first_rows(outcomes: Outcomes, qid: str) -> tuple[Ints, Sample]:
    if qid not in outcomes.columns:
        nothing = np.zeros(0, np.int64)
        return nothing, Sample("choice", np.zeros(0), nothing, np.zeros(0, np.bool_), nothing)
    gated = outcomes.gated(qid)
    return gated.index[gated.sample.first], gated.sample.take(gated.sample.first)


def _ece(outcomes: Outcomes, qid: str, index: Ints, right: Mask) -> float | None:
    if not len(index):
        return None
    column = outcomes.columns[qid]
    result = calibration(column.value[index], column.gold[index] == 1 if column.kind == "noul" else right)
    return result.ece if result else None


def _gate(sample: Sample, tolerance: int, target: float) -> Point | None:
    curve = Curve(sample.merged(), tolerance)
    gate = guards.pick_on(curve, TargetAccuracy(target))
    return None if gate is None else curve.point(gate)


def _verdict(paired: int, fixes: int, breaks: int, p_value: float) -> Literal["better", "worse", "noise", "unpaired"]:
    if not paired:
        return "unpaired"
    if p_value >= SIGNIFICANCE:
        return "noise"
    return "better" if fixes > breaks else "worse"
