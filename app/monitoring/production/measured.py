"""The rows that a revision was measured on, counted as the traffic is."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.monitoring.decisions.mix import measured_answers
from app.monitoring.decisions.tallies import BINS, bin_of
from app.runs.asking.columns import counts_of
from jevboard.evals.applying import leading_gates

_SHOWN = 8
_NOTABLE = 0.05  # of all decisions


@dataclass(frozen=True)
class Measured:
    """`confidences` is empty where a row follows several gates."""

    confidences: list[int]
    options: dict[str, Counter[str]]


@dataclass(frozen=True)
class OptionLine:
    name: str
    decisions: int
    share: float
    measured: float | None

    @property
    def gap(self) -> float:
        return 0.0 if self.measured is None else self.share - self.measured

    @property
    def notable(self) -> bool:
        return abs(self.gap) >= _NOTABLE


def measured_for(session: Session, revision: Revision) -> Measured | None:
    """An imported file has no rows here."""
    if revision.run_id is None:
        return None
    run = session.get_one(Run, revision.run_id)
    counts, leading, confidences = counts_of(session, run), leading_gates(revision.document), []
    if len(leading) == 1:
        sample, confidences = counts.sample(leading[0].name), [0] * BINS
        for confidence, rows in zip(sample.confidence.round(12).tolist(), sample.count.tolist(), strict=True):
            confidences[bin_of(confidence)] += rows
    answers = measured_answers(session, revision, otherwise={})
    return Measured(confidences, {qid: +Counter(names) for qid, names in answers.items()})


def mix_of(traffic: dict[str, int], measured: Counter[str] | None) -> list[OptionLine]:
    """All of a few options, the commonest first. Of many, those that moved most."""
    total = sum(traffic.values())
    lines = [
        OptionLine(
            name,
            traffic.get(name, 0),
            traffic.get(name, 0) / total,
            measured[name] / measured.total() if measured else None,
        )
        for name in dict.fromkeys([*traffic, *(measured or ())])
    ]
    return lines if len(lines) <= _SHOWN else sorted(lines, key=lambda line: -abs(line.gap))[:_SHOWN]
