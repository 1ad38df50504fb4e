"""The report on one question or on the composite."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from jevboard.evals.calibration import ECE_WARNING, Basis, Bin, Calibration, calibration, claims
from jevboard.evals.curves import Curve, Point
from jevboard.evals.intervals import Range, Share, ratio, wilson
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.questions import gated_ids
from jevboard.evals.recalibration import Recalibration, recalibrate
from jevboard.evals.recommend import MIN_ROWS, SOLID_ROWS

GRID = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
CURVE_POINTS = 200


@dataclass(frozen=True)
class TableRow(Point):
    """A line of the risk-coverage table. A Noul's adds precision and recall on "yes" among the covered rows."""

    yes_precision: float | None = None
    yes_recall: float | None = None


@dataclass(frozen=True)
class Confusion:
    gold: str
    predicted: str
    count: int


@dataclass(frozen=True)
class QuestionReport:
    """`ece`, `mce` and `reliability` are on the basis asked for; `calibration` has both. No rows give None."""

    type: str
    n: int
    states: int
    unanswered: int
    correct: int
    accuracy: float | None
    accuracy_range: Range
    ece: float | None
    mce: float | None
    reliability: list[Bin] | None
    calibration: dict[str, Calibration | None]
    risk_coverage: list[TableRow]
    curve: list[Point]
    warnings: list[str]
    within_1: float | None = None
    mean_distance: float | None = None
    yes_precision: float | None = None
    yes_recall: float | None = None
    shares: dict[str, Share] | None = None
    confusion: list[Confusion] | None = None
    recalibration: Recalibration | None = None
    questions: list[str] | None = None


def question_report(outcomes: Outcomes, name: str, bins: int = 10, basis: Basis = "confidence") -> QuestionReport:
    gated = outcomes.gated(name)
    sample, column = gated.sample, outcomes.columns.get(name)
    n, correct = sample.rows, int(sample.correct().sum())
    curve = Curve(sample.merged())
    made, by_probability = claims(outcomes, name, gated), claims(outcomes, name, gated, "probability")
    both = {
        "confidence": calibration(made.stated, made.outcome, bins),
        "probability": calibration(by_probability.stated, by_probability.outcome, bins, "probability"),
    }
    chosen = both[basis]
    scored = column.take(gated.index) if column else None
    table = [_table_row(curve.at(threshold), scored) for threshold in GRID]
    shares = _shares(scored) if scored else {}
    fit = None
    if column and n >= MIN_ROWS:
        fit = recalibrate(made.stated, made.outcome, noul=column.kind == "noul", bins=bins)
    return QuestionReport(
        type=sample.kind,
        n=n,
        states=sample.states,
        unanswered=int(column.unanswered.sum()) if column else _unanswered_rows(outcomes),
        correct=correct,
        accuracy=ratio(correct, n),
        accuracy_range=wilson(correct, n),
        ece=chosen.ece if chosen else None,
        mce=chosen.mce if chosen else None,
        reliability=chosen.reliability if chosen else None,
        calibration=both,
        risk_coverage=table,
        curve=[curve.point(gate) for gate in curve.spread(CURVE_POINTS)],
        warnings=_warnings(sample.states, chosen),
        within_1=shares["within_1"].value if "within_1" in shares else None,
        mean_distance=ratio(int(sample.miss.sum()), n) if sample.kind == "score" else None,
        yes_precision=table[0].yes_precision,
        yes_recall=table[0].yes_recall,
        shares=shares,
        confusion=_confusion(scored) if scored else None,
        recalibration=fit,
        questions=None if column else gated_ids(outcomes.source.questions),
    )


def _unanswered_rows(outcomes: Outcomes) -> int:
    """Rows labeled for every gated question that the composite could not score."""
    columns = [outcomes.columns[qid] for qid in gated_ids(outcomes.source.questions)]
    labeled = np.logical_and.reduce([column.labeled for column in columns])
    return int((labeled & np.logical_or.reduce([column.unanswered for column in columns])).sum())


def _yes_shares(scored: Column, cut: float) -> dict[str, Share]:
    covered = scored.confidence >= cut
    said, were = covered & (scored.predicted == 1), covered & (scored.gold == 1)
    hits = int((said & were).sum())
    return {"yes_precision": Share.of(hits, said.sum()), "yes_recall": Share.of(hits, were.sum())}


def _shares(scored: Column) -> dict[str, Share]:
    if scored.kind == "score":
        return {"within_1": Share.of((scored.miss <= 1).sum(), len(scored.gold))}
    return _yes_shares(scored, 0.0) if scored.kind == "noul" else {}


def _table_row(point: Point, scored: Column | None) -> TableRow:
    shares = _yes_shares(scored, point.cut) if scored and scored.kind == "noul" else {}
    extras: dict[str, Any] = {name: share.value for name, share in shares.items()}
    return TableRow(**asdict(point), **extras)


def _confusion(scored: Column) -> list[Confusion]:
    """The cells that have rows, in the order of the question's labels."""
    size = len(scored.names)
    counts = np.bincount(scored.gold.astype(int) * size + scored.predicted)
    return [
        Confusion(scored.names[cell // size], scored.names[cell % size], int(counts[cell]))
        for cell in np.flatnonzero(counts)
    ]


def _warnings(states: int, chosen: Calibration | None) -> list[str]:
    warnings = []
    if chosen and chosen.ece > ECE_WARNING:
        warnings.append(
            f"ECE is {chosen.ece:.3f}, above {ECE_WARNING}: the stated confidence is far from the real accuracy, "
            "so thresholds built on it are shaky."
        )
    if states < SOLID_ROWS:
        warnings.append(f"With {states:,} different scored states, under {SOLID_ROWS}, these figures are noisy.")
    return warnings
