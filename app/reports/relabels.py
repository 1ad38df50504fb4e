"""Counting the labels that were changed to agree with the model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets.rows import label_fit
from app.db.tables.datasets import Correction
from app.db.tables.runs import Run
from app.runs.columns import outcomes_of
from jevboard.errors import InputError
from jevboard.evals.intervals import Share
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.evals.scoring import Scorer
from jevboard.formats.labels import Fit
from jevboard.formats.spelling import Names


@dataclass(frozen=True)
class Effect:
    """One gate's raw accuracy with the labels as they are, and without the changes toward the model."""

    name: str
    now: Share
    before: Share


@dataclass(frozen=True)
class Relabels:
    """`count` labels were changed to agree with the model. `before` has their first values back."""

    count: int
    positions: list[int]
    before: Outcomes
    effects: list[Effect]


def relabels_of(session: Session, run: Run, outcomes: Outcomes | None = None) -> Relabels | None:
    """None where no label was changed to agree. A label counts by its first value and its present one."""
    if (version := run.dataset_version) is None:
        return None
    made = select(Correction.position, Correction.question, Correction.before).where(
        Correction.dataset_id == version.dataset_id, Correction.version <= version.number
    )
    if not (corrections := session.execute(made.order_by(Correction.id.desc())).all()):
        return None
    outcomes = outcomes or outcomes_of(session, run)
    fit, ids = label_fit(version, run.questions), Names(run.questions)
    firsts = {(position, qid): before for position, key, before in corrections if (qid := ids.find(key))}
    golds = {qid: column.gold.copy() for qid, column in outcomes.columns.items()}
    positions = []
    for (position, qid), typed in firsts.items():
        row, column = int(np.searchsorted(outcomes.position, position)), outcomes.columns[qid]
        if row == len(outcomes) or outcomes.position[row] != position:
            continue
        first, predicted = _gold_index(fit, run, qid, typed), column.predicted[row]
        if NONE not in (first, predicted) and first != predicted and column.gold[row] == predicted:
            golds[qid][row] = first
            positions.append(position)
    if not positions:
        return None
    before = replace(outcomes, columns={qid: replace(c, gold=golds[qid]) for qid, c in outcomes.columns.items()})
    effects = [Effect(name, _accuracy(outcomes, name), _accuracy(before, name)) for name in outcomes.gate_names]
    return Relabels(len(positions), sorted(set(positions)), before, [e for e in effects if e.now != e.before])


def _gold_index(fit: Fit, run: Run, qid: str, typed: Any) -> int:
    try:
        return Scorer(run.questions[qid]).gold_index(fit.apply({qid: typed})[qid])
    except (InputError, KeyError):  # it had no label, or a typo that no run could have scored
        return NONE


def _accuracy(outcomes: Outcomes, name: str) -> Share:
    sample = outcomes.gated(name).sample
    return Share.of(sample.correct().sum(), sample.rows)
