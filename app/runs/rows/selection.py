"""Choosing rows of a run: what every count, bin and cell links to."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.errors import Refusal
from app.core.kit.lists import lists_typed
from app.data.datasets.search import pages_holding
from app.runs.asking.columns import slicing_of
from app.runs.reports.relabels import relabels_of
from app.runs.rows.schemas import RowFilter
from jevboard.evals.arrays import Floats, Ints, Mask
from jevboard.evals.calibration import bin_of, claims
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import COMPOSITE, gated_ids
from jevboard.evals.usage import near_budget


@dataclass(frozen=True)
class _Judged:
    """One entry for each row. `rank` is the confidence that orders it among its like."""

    asked: Mask
    labeled: Mask
    unanswered: Mask
    scored: Mask
    wrong: Mask
    confidence: Floats
    rank: Floats

    def having(self, outcome: str) -> Mask:
        answered = self.asked & ~self.unanswered
        return {
            "right": self.scored & ~self.wrong,
            "wrong": self.wrong,
            "unanswered": self.unanswered,
            "scored": self.scored,
            "unlabeled": answered & ~self.labeled,
            "answered": answered,
        }[outcome]


def select_rows(session: Session, run: Run, outcomes: Outcomes, wanted: RowFilter) -> Ints:
    """Return the positions of the rows that pass the filters, in the order asked for."""
    judged = _judge(outcomes, wanted.question, wanted.tolerance)
    keep = judged.asked.copy() if wanted.question else np.ones(len(outcomes), np.bool_)
    if wanted.outcome:
        keep &= judged.having(wanted.outcome)
    if wanted.case:
        whole = _judge(outcomes, None, 0)
        keep &= whole.labeled & (whole.having("right") == (wanted.case == "right"))
    if wanted.min_confidence is not None:
        keep &= judged.confidence >= wanted.min_confidence
    if wanted.max_confidence is not None:
        keep &= judged.confidence.round(12) <= wanted.max_confidence
    if wanted.without:
        keep &= ~outcomes.listed(lists_typed(wanted.without))
    if wanted.near_budget:
        keep &= near_budget(outcomes)
    if wanted.relabeled:
        relabels = relabels_of(session, run, outcomes)
        keep &= np.isin(outcomes.position, relabels.firsts.position if relabels else [])
    if wanted.slice and wanted.slice_value is not None:
        keep &= slicing_of(session, run, outcomes, wanted.slice).named(wanted.slice_value)
    index = np.flatnonzero(keep & _by_question(outcomes, wanted))
    if wanted.text:
        index = index[_containing(session, run, outcomes.position[index], wanted.text)]
    if wanted.order == "misses":
        group = np.select([judged.wrong, judged.unanswered, judged.labeled], [0, 1, 2], 3)[index]
        index = index[np.lexsort((-np.nan_to_num(judged.rank[index]), group))]
    return outcomes.position[index]


def _judge(outcomes: Outcomes, name: str | None, tolerance: int) -> _Judged:
    if name is not None and name not in outcomes.gate_names:
        raise Refusal(f"The run has no question {name!r}. It has {', '.join(outcomes.gate_names)}.")
    ids = (
        list(outcomes.columns)
        if name is None
        else gated_ids(outcomes.source.questions)
        if name == COMPOSITE
        else [name]
    )
    columns = [outcomes.columns[qid] for qid in ids]
    together = np.logical_or if name is None else np.logical_and
    labeled = together.reduce([column.labeled for column in columns])
    asked = together.reduce([outcomes.asked(qid) for qid in ids])
    unanswered = asked & np.logical_or.reduce([outcomes.lacking(qid) for qid in ids])
    scored = labeled & ~np.logical_or.reduce([column.unanswered for column in columns])
    misses = [column.scored & (column.miss > tolerance) for column in columns]
    confidences = [np.where(column.answered, column.confidence, np.nan) for column in columns]
    wrong = np.logical_or.reduce(misses)
    if name is not None:
        confidence = np.minimum.reduce(confidences)
        return _Judged(asked, labeled, unanswered, scored, wrong & scored, confidence, confidence)
    confidence = np.fmin.reduce(confidences)
    surest_miss = np.fmax.reduce(np.where(misses, confidences, np.nan))
    rank = np.asarray(np.where(wrong, surest_miss, confidence), np.float64)
    return _Judged(asked, labeled, unanswered, scored, wrong, confidence, rank)


def _by_question(outcomes: Outcomes, wanted: RowFilter) -> Mask:
    """Apply the filters that mean nothing without a question."""
    keep = np.ones(len(outcomes), np.bool_)
    if wanted.bin is not None:
        if wanted.question is None:
            raise Refusal("A bin belongs to a question. Choose one.")
        made = claims(outcomes, wanted.question, outcomes.gated(wanted.question), wanted.basis)
        keep[:] = False
        keep[made.index[bin_of(made.stated, wanted.bins, wanted.basis) == wanted.bin]] = True
    if (wanted.gold, wanted.predicted, wanted.min_yes) == (None, None, None):
        return keep
    if (column := outcomes.columns.get(wanted.question or "")) is None:
        raise Refusal("A filter by label, answer or P(yes) belongs to a single question. Choose one.")
    if wanted.gold is not None:
        keep &= _named(column.gold, column.names, wanted.gold)
    if wanted.predicted is not None:
        keep &= _named(column.predicted, column.names, wanted.predicted)
    if wanted.min_yes is not None:
        keep &= column.value >= wanted.min_yes
    return keep


def _named(codes: Ints, names: list[str], name: str) -> Mask:
    return np.isin(codes, [code for code, known in enumerate(names) if known == name])


def _containing(session: Session, run: Run, positions: Ints, text: str) -> Mask:
    if run.dataset_version is None:
        raise Refusal("An imported run has no text to search.")
    pages = pages_holding(session, run.dataset_version, text, positions)
    return np.isin(positions, [row.position for page in pages for row in page])
