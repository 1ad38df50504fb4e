"""The report on a run's records, whole and by slice, and what they cost."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from jevboard.compat.metrics import Bin, Point, bins_of, point_of
from jevboard.compat.remaps import Recalibration, recalibration_of
from jevboard.compat.scored import cached_run
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import COMPOSITE, PRICE_PER_MILLION, golds_of, label_name
from jevboard.evals.report import question_report
from jevboard.evals.slices import slice_question
from jevboard.evals.usage import cost_of
from jevboard.formats.cache_outcomes import CachedRun
from jevboard.formats.cache_records import Record

_EXTRAS = {"score": ("within_1", "mean_distance"), "noul": ("yes_precision", "yes_recall")}


@dataclass(frozen=True)
class QuestionReport:
    """The figures of one question.

    `confusion` counts rows by (gold, predicted), and `extras` has the measures that only this kind of question has.
    """

    qid: str
    kind: str
    n: int
    unanswered: int
    accuracy: float
    ece: float
    mce: float
    reliability: list[Bin]
    risk_coverage: list[Point]
    extras: dict[str, float] = field(default_factory=dict)
    confusion: dict[tuple[str, str], int] = field(default_factory=dict)
    recalibration: Recalibration | None = None


@dataclass(frozen=True)
class SliceRow:
    qid: str
    kind: str
    slice: str
    n: int
    accuracy: float
    ece: float


@dataclass(frozen=True)
class Usage:
    """What a run used. `unmetered` counts the calls that reported no tokens. `near_limit` and `rejected` count rows."""

    input_tokens: int
    calls: int
    unmetered: int
    near_limit: int
    rejected: int

    @property
    def cost(self) -> float:
        """Return the cost in dollars, at TypeSafe's list price."""
        return cost_of(self.input_tokens, PRICE_PER_MILLION)


def report(records: Iterable[Record], bins: int = 10) -> dict[str, Any]:
    """Report on a run.

    The result has `model`, `questions` (a QuestionReport for each id), `composite` (the report on whole rows, or None)
    and `usage`.
    """
    run = cached_run(records)
    reports = {name: _report(run.outcomes, name, bins) for name in run.outcomes.gate_names}
    row_gate = reports.pop(COMPOSITE, None)
    return {
        "model": run.outcomes.source.model,
        "questions": reports,
        "composite": row_gate if row_gate and row_gate.n else None,
        "usage": _usage(run),
    }


def slice_report(records: Iterable[Record], spec: str, bins: int = 10) -> list[SliceRow]:
    """Measure accuracy and ECE by `length` or by `meta.<field>`. The rows are sorted by question and then by slice."""
    run = cached_run(records, spec)
    assert run.slicing is not None
    return [
        SliceRow(qid, column.kind, part.slice, part.n, part.accuracy, part.ece)
        for qid, column in sorted(run.outcomes.columns.items())
        for part in sorted(slice_question(run.outcomes, qid, run.slicing, bins), key=lambda part: part.slice)
    ]


def usage(records: Iterable[Record]) -> Usage:
    """Add up what the records' answers cost, whichever run paid for them."""
    return _usage(cached_run(records))


def _usage(run: CachedRun) -> Usage:
    used = run.usage(PRICE_PER_MILLION)
    return Usage(used.input_tokens, used.calls, used.unmetered, used.near_limit, used.rejected)


def _report(outcomes: Outcomes, name: str, bins: int) -> QuestionReport:
    full, question = question_report(outcomes, name, bins), outcomes.source.questions.get(name)
    # A Noul's labels are "True" and "False" here, where the pages say yes and no.
    spelled = {label_name(label): str(label) for label in golds_of(question)} if question else {}
    return QuestionReport(
        name,
        full.type,
        full.n,
        full.unanswered if question else 0,
        full.accuracy or 0.0,
        full.ece or 0.0,
        full.mce or 0.0,
        bins_of(full.calibration["confidence"], bins),
        [point_of(row) for row in full.risk_coverage],
        {extra: getattr(full, extra) or 0.0 for extra in _EXTRAS.get(full.type, ())},
        {(spelled[cell.gold], spelled[cell.predicted]): cell.count for cell in full.confusion or []},
        recalibration_of(name, full.type, full.recalibration) if full.recalibration else None,
    )
