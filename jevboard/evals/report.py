"""The report on one question or on the composite."""

from dataclasses import dataclass
from typing import Any

from jevboard.evals.calibration import ECE_WARNING, Basis, Bin, Calibration, calibration
from jevboard.evals.counts import Counts, Table, places_of, share_of
from jevboard.evals.curves import Curve, Point
from jevboard.evals.intervals import Range, Share, ratio
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import Question, gated_ids, gold_names
from jevboard.evals.recalibration import Recalibration, recalibrate_cells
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
    return counted_report(Counts.of(outcomes, {name: places_of(outcomes, name)}), name, bins, basis)


def counted_report(counts: Counts, name: str, bins: int = 10, basis: Basis = "confidence") -> QuestionReport:
    answers, probabilities, pairs = counts.of_gate(name)
    sample, accuracy, question = counts.sample(name), counts.accuracy(name), counts.source.questions.get(name)
    curve, noul, score = Curve(sample), sample.kind == "noul", sample.kind == "score"
    stated, outcome, rows = answers["stated"], answers["outcome"], answers["count"]
    both = {
        "confidence": calibration(stated, outcome, bins, "confidence", rows),
        "probability": calibration(
            probabilities["stated"], probabilities["outcome"], bins, "probability", probabilities["count"]
        ),
    }
    chosen = both[basis]
    table = [_table_row(curve.at(threshold), answers, noul) for threshold in GRID if curve.knows(threshold)]
    shares = (
        _yes_shares(answers, 0.0) if noul else {"within_1": share_of(answers, answers["miss"] <= 1)} if score else {}
    )
    fit = None
    if question and accuracy.n >= MIN_ROWS:
        fit = recalibrate_cells(stated, outcome, rows, answers["fold"], noul=noul, bins=bins)
    return QuestionReport(
        type=sample.kind,
        n=accuracy.n,
        states=sample.states,
        unanswered=counts.unanswered[name],
        correct=accuracy.hits,
        accuracy=accuracy.value,
        accuracy_range=accuracy.range,
        ece=chosen.ece if chosen else None,
        mce=chosen.mce if chosen else None,
        reliability=chosen.reliability if chosen else None,
        calibration=both,
        risk_coverage=table,
        curve=[curve.point(gate) for gate in curve.spread(CURVE_POINTS)],
        warnings=_warnings(sample.states, chosen),
        within_1=shares["within_1"].value if score else None,
        mean_distance=ratio(int((answers["miss"] * rows).sum()), accuracy.n) if score else None,
        yes_precision=shares["yes_precision"].value if noul else None,
        yes_recall=shares["yes_recall"].value if noul else None,
        shares=shares,
        confusion=_confusion(pairs, question) if question else None,
        recalibration=fit,
        questions=None if question else gated_ids(counts.source.questions),
    )


def _yes_shares(answers: Table, cut: float) -> dict[str, Share]:
    covered, yes, right = answers["confidence"] >= cut, answers["outcome"], answers["miss"] == 0
    said = yes == right
    return {
        "yes_precision": share_of(answers, yes, covered & said),
        "yes_recall": share_of(answers, said, covered & yes),
    }


def _table_row(point: Point, answers: Table, noul: bool) -> TableRow:
    shares = _yes_shares(answers, point.cut) if noul else {}
    extras: dict[str, Any] = {name: share.value for name, share in shares.items()}
    return TableRow(**vars(point), **extras)


def _confusion(pairs: Table, question: Question) -> list[Confusion]:
    """Return the cells that have rows, in the order of the question's labels."""
    names = gold_names(question)
    return [Confusion(names[gold], names[predicted], count) for _, gold, predicted, count in pairs.tolist()]


def _warnings(states: int, chosen: Calibration | None) -> list[str]:
    warnings = []
    if chosen and chosen.ece > ECE_WARNING:
        warnings.append(
            f"The stated confidence is far from the real accuracy, by {chosen.ece * 100:.0f} points on average, "
            "so gates built on it are shaky."
        )
    if states < SOLID_ROWS:
        warnings.append(f"With {states:,} different scored texts, under {SOLID_ROWS}, these figures are noisy.")
    return warnings
