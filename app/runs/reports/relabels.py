"""Counting the labels that were changed to agree with the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.datasets import Correction, DatasetVersion, LabelSource
from app.core.db.tables.runs import Run, RunStatus
from app.data.datasets.rows import label_fit
from app.data.datasets.sealed import outcomes_without, seal_hiding
from app.runs.asking.columns import counts_of, outcomes_at, outcomes_of
from jevboard.errors import InputError
from jevboard.evals.counts import Counts
from jevboard.evals.intervals import Share
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.evals.scoring import Scorer
from jevboard.formats.labels import Fit
from jevboard.formats.spelling import Names

_CHANGES = select(Correction.version, Correction.position, Correction.question, Correction.before, Correction.source)
CHANGED_LABELS = KeyedQuery(
    _CHANGES.where(Correction.before.is_not(None)).order_by(Correction.id), Correction.dataset_id
)


@dataclass(frozen=True)
class Effect:
    """One gate's raw accuracy with the labels as they are, and without the changes toward the model."""

    name: str
    now: Share
    before: Share


@dataclass(frozen=True)
class Relabels:
    """`count` labels were changed to agree with the model. `firsts` are their rows, with their first values back."""

    count: int
    firsts: Outcomes
    effects: list[Effect]
    _whole: Callable[[], Outcomes]

    @cached_property
    def before(self) -> Outcomes:
        """Return the whole run with its labels' first values put back."""
        outcomes = self._whole()
        gold, ours, theirs = outcomes.gold, outcomes.position, self.firsts.position
        gold[:, np.isin(ours, theirs)] = self.firsts.gold[:, np.isin(theirs, ours)]
        return outcomes.relabeled(gold)


def relabels_of(
    session: Session, run: Run, outcomes: Outcomes | None = None, counts: Counts | None = None
) -> Relabels | None:
    """Find the labels that were changed to agree with the model, by their first and present values, or return None.

    A label from a blind queue is a first value, since whoever gave it did not see the answer. Only the corrected rows
    are read. Pass the run's `outcomes` or `counts` if they are at hand.
    """
    if (version := run.dataset_version) is None or not run.rows_done:
        return None
    if not (firsts := _first_labels(session, version, Names(run.questions))):
        return None
    corrected = sorted({position for position, _ in firsts})
    now = outcomes_without(seal_hiding(session, run), outcomes_at(session, run, corrected))
    fit, gold = label_fit(version, run.questions), now.gold
    rows = {position: row for row, position in enumerate(now.position.tolist())}
    lines = dict(zip(now.columns, gold, strict=True))
    for (position, qid), typed in firsts.items():
        if (row := rows.get(position)) is not None and lines[qid][row] == now.columns[qid].predicted[row] != NONE:
            first = _gold_index(fit, run, qid, typed)
            lines[qid][row] = lines[qid][row] if first == NONE else first
    if not (changed := gold != now.gold).any():
        return None
    if counts is None or run.status != RunStatus.DONE:  # they must include every row that was just read
        counts = counts_of(session, run)
    before, effects = now.relabeled(gold), []
    for name in now.gate_names:
        if gained := _right(now, name) - _right(before, name):
            accuracy = counts.accuracy(name)
            effects.append(Effect(name, accuracy, Share.of(accuracy.hits - gained, accuracy.n)))
    firsts_back = before.take(changed.any(axis=0))
    return Relabels(int(changed.sum()), firsts_back, effects, lambda: outcomes or outcomes_of(session, run))


def _first_labels(session: Session, version: DatasetVersion, ids: Names) -> dict[tuple[int, str], Any]:
    """Give the value that each changed label had at first, by its row's position and its question."""
    firsts: dict[tuple[int, str], Any] = {}
    for number, position, key, before, source in CHANGED_LABELS.rows(session, version.dataset_id):
        if number > version.number:
            continue
        if (qid := ids.find(key)) and source == LabelSource.BLIND_QUEUE:
            firsts.pop((position, qid), None)
        elif qid:
            firsts.setdefault((position, qid), before)
    return firsts


def _gold_index(fit: Fit, run: Run, qid: str, typed: Any) -> int:
    try:
        return Scorer(run.questions[qid]).gold_index(fit.apply({qid: typed})[qid])
    except (InputError, KeyError):  # it had no label, or a typo that no run could have scored
        return NONE


def _right(outcomes: Outcomes, name: str) -> int:
    return int(outcomes.gated(name).sample.correct().sum())
