"""What a baseline answers on a run's rows."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.baselines import Baseline, Prediction
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.runs import Run, RunStatus
from app.core.kit.errors import Conflict
from app.data.datasets.rows import PAGE_ROWS, read_at, read_range
from app.experiments.baselines.service import fitting_of, rules_of
from app.runs.asking.arrays import KEPT, Arrays, keep_files, kept, npz
from app.runs.asking.columns import all_outcomes_of, outcomes_of
from app.runs.asking.positions import index_of
from app.runs.rows.views import Guesser
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.baselines import Predictor
from jevboard.evals.house_rule import Predictions, cases, most_common
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.formats.fitting import BaselineFit

NEEDS_TEXT = (
    "Rules read each row's text, and an imported run has none. Judge it against the most common label, or upload "
    "your code's answers, which need no text to be matched."
)
TEXT_ERASED = (
    "Rules read each row's text, and this run's was erased before these rules read it. Judge it against a baseline "
    "from before the erasure, or against the most common label."
)

Answers = Iterator[tuple[int, dict[str, Any]]]


def predictions_of(session: Session, run: Run, outcomes: Outcomes, baseline: Baseline | None) -> Predictions:
    """Give the baseline's answers for each of the run's rows. A finished run keeps them, so its text is read once."""
    if baseline is None:
        return most_common(outcomes)
    if not can_read(run, baseline):
        raise Conflict(NEEDS_TEXT)
    if run.status != RunStatus.DONE:
        table = _predict(session, run, outcomes, baseline)["predicted"]
        return dict(zip(sorted(outcomes.columns), table, strict=True))
    if not (arrays := _kept(session, run, baseline)):
        whole = outcomes if len(outcomes) == run.rows else all_outcomes_of(session, run)
        arrays = _predict(session, run, whole, baseline)
        keep_files(session, run.rows_id, {array_name(run, baseline): npz(arrays)})
        KEPT.forget(session, run.rows_id, array_name(run, baseline))
        session.commit()  # SQLite's write lock must not be held while the next run's text is read
    if arrays["unread"].all():
        raise Conflict(TEXT_ERASED)
    return dict(zip(sorted(outcomes.columns), arrays["predicted"][:, index_of(run, outcomes.position)], strict=True))


def unread_rows(session: Session, run: Run, outcomes: Outcomes, baseline: Baseline | None) -> Mask:
    """Mark the rows whose text was erased before the baseline's rules could read it."""
    if baseline is None or baseline.rules is None or run.dataset_version is None:
        return np.zeros(len(outcomes), np.bool_)
    if arrays := _kept(session, run, baseline):
        return arrays["unread"][index_of(run, outcomes.position)]
    return erased_among(run.dataset_version.dataset, outcomes.position)


def without_cases(outcomes: Outcomes, left_out: Mask) -> Outcomes:
    """Take the labels off some rows, so that neither Jev nor the baseline is judged on them."""
    return outcomes.relabeled(np.where(left_out, NONE, outcomes.gold)) if left_out.any() else outcomes


def read_before_erasure(session: Session, run: Run, baseline: Baseline) -> None:
    """Keep what a baseline's rules answer on a finished run, while its rows still have their text."""
    if run.dataset_version is not None and not _kept(session, run, baseline):
        arrays = _predict(session, run, all_outcomes_of(session, run), baseline)
        keep_files(session, run.rows_id, {array_name(run, baseline): npz(arrays)})


def erased_among(dataset: Dataset, positions: Ints) -> Mask:
    """Mark the positions that lie in one of the dataset's erased spans."""
    inside: Mask = np.searchsorted(np.ravel(dataset.erased), positions, "right") % 2 == 1
    return inside


def guesser(session: Session, run: Run, baseline: Baseline | None, outcomes: Outcomes | None = None) -> Guesser:
    """Make a function that gives a baseline's answers for a page of rows, at a cost that does not grow with the run.

    None stands for the most common label. A question that the baseline leaves unanswered is absent, and so is every
    question where rules have no text to read.
    """
    if baseline is not None and baseline.rules is not None:
        return _from_text(fitting_of(baseline, run.questions), Predictor(rules_of(baseline)))
    return _from_columns(outcomes_of(session, run) if outcomes is None else outcomes, baseline)


def _from_text(fitting: BaselineFit, predict: Predictor) -> Guesser:
    def guess(session: Session, run: Run, positions: Collection[int]) -> dict[int, dict[str, str]]:
        found: dict[int, dict[str, str]] = {int(position): {} for position in positions}
        rows = read_at(session, run.dataset_version, found) if run.dataset_version else {}
        return found | {position: fitting.names(predict(row.state)) for position, row in rows.items() if not row.erased}

    return guess


def _from_columns(outcomes: Outcomes, baseline: Baseline | None) -> Guesser:
    common = most_common(outcomes) if baseline is None else {}
    ids = sorted(outcomes.columns)

    def guess(session: Session, run: Run, positions: Collection[int]) -> dict[int, dict[str, str]]:
        found: dict[int, dict[str, str]] = {int(position): {} for position in positions}
        wanted = np.array(list(found), outcomes.position.dtype)
        # A run that is still going may have stored a row since `outcomes` was read.
        index = np.searchsorted(outcomes.position, wanted)
        index = index[index < np.searchsorted(outcomes.position, wanted, "right")]
        if baseline is None:
            predictions = {qid: predicted[index] for qid, predicted in common.items()}
        else:
            table = _predict(session, run, outcomes.take(index), baseline)["predicted"]
            predictions = dict(zip(ids, table, strict=True))
        for qid, predicted in predictions.items():
            for position, label in zip(outcomes.position[index].tolist(), predicted.tolist(), strict=True):
                if label != NONE:
                    found[position][qid] = outcomes.columns[qid].names[label]
        return found

    return guess


def can_read(run: Run, baseline: Baseline) -> bool:
    return baseline.rules is None or run.dataset_version_id is not None


def knows_the_rows(session: Session, outcomes: Outcomes, baseline: Baseline) -> bool:
    """Tell whether the upload has predictions for most of an even spread of the run's cases."""
    states = outcomes.state[cases(outcomes)]
    spread = states[:: len(states) // PAGE_ROWS + 1]
    return 2 * sum(1 for _ in _uploaded(session, baseline, spread)) > len(spread)


def array_name(run: Run, baseline: Baseline) -> str:
    return run.array_name(f"baseline-{baseline.id}")


def _kept(session: Session, run: Run, baseline: Baseline) -> Arrays:
    return kept(session, run.rows_id, array_name(run, baseline)) if run.status == RunStatus.DONE else {}


def _predict(session: Session, run: Run, outcomes: Outcomes, baseline: Baseline) -> Arrays:
    """Give `predicted`, with a line for each question in the order of their ids, and mark the `unread` rows."""
    if baseline.rules is not None and run.dataset_version is not None:
        answers = _ruled(session, baseline, run.dataset_version, outcomes.position)
    else:
        answers = _uploaded(session, baseline, outcomes.state)
    fitting, ids = fitting_of(baseline, run.questions), sorted(outcomes.columns)
    table = np.full((len(ids), len(outcomes)), NONE, np.int16)
    unread = np.full(len(outcomes), baseline.rules is not None)
    lines = dict(zip(ids, table, strict=True))
    for row, answer in answers:
        unread[row] = False
        for qid, label in fitting.indexes(answer).items():
            lines[qid][row] = label
    return {"predicted": table, "unread": unread}


def _ruled(session: Session, baseline: Baseline, version: DatasetVersion, positions: Ints) -> Answers:
    predict = Predictor(rules_of(baseline))
    for start in range(0, len(positions), PAGE_ROWS):
        rows = {position: row for row, position in enumerate(positions[start : start + PAGE_ROWS].tolist(), start)}
        for stored in read_range(session, version, min(rows), max(rows) + 1):
            if stored.position in rows and not stored.erased:
                yield rows[stored.position], predict(stored.state)


def _uploaded(session: Session, baseline: Baseline, states: Ints) -> Answers:
    columns = select(Prediction.state_hash, Prediction.labels).where(Prediction.baseline_id == baseline.id)
    for start in range(0, len(states), PAGE_ROWS):
        hashes = [f"{state:016x}" for state in unsigned(states[start : start + PAGE_ROWS]).tolist()]
        found = session.connection().execute(columns.where(Prediction.state_hash.in_(hashes)))
        labels = {each.state_hash: each.labels for each in found}
        for row, state_hash in enumerate(hashes, start):
            if state_hash in labels:
                yield row, json.loads(labels[state_hash])
