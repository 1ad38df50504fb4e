"""The rows that a revision was measured on, counted as the traffic is."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.monitoring.decisions.tallies import BINS, bin_of
from app.runs.asking.columns import counts_of, outcomes_of, source_of
from app.runs.queues.by_group import is_by_group
from jevboard.evals.applying import overall_gates
from jevboard.evals.arrays import Ints
from jevboard.evals.contract import FileGate
from jevboard.evals.outcomes import NONE
from jevboard.evals.questions import label_names
from jevboard.evals.traffic import Mix

_SHOWN = 8
_NOTABLE = 0.05  # of all decisions


@dataclass(frozen=True)
class Measured:
    """`confidences` is empty where a row follows several gates, or where the run asked only the acted rows."""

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


def measured_run(session: Session, revision: Revision) -> Run | None:
    """Find the run that a revision was measured on, unless it has a size for each group, unlike the traffic."""
    run = session.get(Run, revision.run_id) if revision.run_id else None
    return None if run is None or is_by_group(run) else run


def measured_answers(session: Session, revision: Revision, otherwise: Mix) -> dict[str, dict[str, int]]:
    """Count each answer among the rows that a revision was measured on, or in `otherwise` if those are not here."""
    if (run := measured_run(session, revision)) is None:
        defined = revision.document.get("definitions", {})
        never = {qid: dict.fromkeys(label_names(question), 0) for qid, question in defined.items()}
        return {qid: never.get(qid, {}) | dict(names) for qid, names in otherwise.items()}
    given: dict[str, tuple[Ints, Ints | None]]  # answers, and how many rows gave each if not one
    if run.unlabeled:
        # Which of its rows have labels may depend on their answers, as in an audit, so every row is counted.
        columns = outcomes_of(session, run).columns
        given = {qid: (column.predicted[column.predicted != NONE], None) for qid, column in columns.items()}
    else:
        counts = counts_of(session, run)
        pairs = {qid: counts.of_gate(qid).pairs for qid in run.questions}
        given = {qid: (each["predicted"], each["count"]) for qid, each in pairs.items()}
    mix = {}
    for qid, (predicted, rows) in given.items():
        names = label_names(run.questions[qid])
        mix[qid] = dict(zip(names, map(int, np.bincount(predicted, rows, len(names))), strict=True))
    return mix


def measured_for(session: Session, revision: Revision) -> Measured | None:
    """Count the rows of a revision's run. An imported file has none."""
    if (run := measured_run(session, revision)) is None:
        return None
    leading = overall_gates(revision.document)
    confidences = _confidences(session, run, leading[0]) if len(leading) == 1 else []
    answers = measured_answers(session, revision, otherwise={})
    return Measured(confidences, {qid: +Counter(names) for qid, names in answers.items()})


def _confidences(session: Session, run: Run, gate: FileGate) -> list[int]:
    """Count all the answered rows in each bin. An audit may have labels for the confident ones alone."""
    counts: Ints
    if run.unlabeled:
        columns = [column for qid, column in outcomes_of(session, run).columns.items() if qid in gate.questions]
        answered = np.logical_and.reduce([column.answered for column in columns])
        least = np.minimum.reduce([column.confidence for column in columns])
        values, counts = np.unique(least[answered], return_counts=True)
    elif source_of(run).acted_only:
        return []
    else:
        own = outcomes_of(session, run).composite(gate.questions).sample.merged() if gate.promise else None
        sample = own or counts_of(session, run).sample(gate.name)
        values, counts = sample.confidence, sample.count
    bins = [0] * BINS
    for confidence, rows in zip(values.round(12).tolist(), counts.tolist(), strict=True):
        bins[bin_of(confidence)] += rows
    return bins


def mix_of(traffic: dict[str, int], measured: Counter[str] | None) -> list[OptionLine]:
    """List the options, the commonest first. Where there are many, keep those whose share has moved most."""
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
