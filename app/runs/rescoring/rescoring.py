"""Scoring a run's answers against later labels. The new run shares the answers, and never calls."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.base import now
from app.core.db.tables.datasets import Correction, DatasetVersion
from app.core.db.tables.runs import UNFINISHED, Run, RunKind, RunStatus
from app.core.kit.actors import Actor
from app.data.datasets.renamed_options import require_same_options
from app.data.datasets.rows import find_version, label_fit
from app.runs.asking import columns
from app.runs.asking.arrays import keep_files
from app.runs.asking.checkpoints import Changes, changes_of, checkpoint, kept_places
from app.runs.asking.lifecycle import start_rescore_job
from app.runs.asking.positions import as_array, index_of, positions_in
from app.runs.asking.service import derived_run, require_done, rows_of
from jevboard.evals.arrays import Ints
from jevboard.evals.counts import Cells
from jevboard.evals.outcomes import NONE
from jevboard.evals.questions import labels_of

MOST_CHANGES = 250  # rows; every rescored run stores those changed since a checkpoint
COUNTED_AT_ONCE = 10_000  # rows; a longer run is counted again by a job
_BETWEEN_SAVES = 20_000


def rescore(session: Session, actor: Actor, source: Run, version: DatasetVersion | None = None) -> Run:
    """Make a run on a later version of the source's dataset, by default the latest. A long one is left to a job."""
    lock(session, source)  # deleting it must see that its rows are now shared
    version = version or find_version(session, rows_of(source).dataset)
    require_done(source)
    require_same_options(session, source.questions, rows_of(source), version)
    if not source.unlabeled:
        label_fit(version, source.questions).require_labels()
    run = derived_run(actor, source, RunKind.RESCORE, version, started_at=source.started_at, status=RunStatus.QUEUED)
    run.holder_id, run.origin_id = source.rows_id, source.origin_id or source.id
    run.answered_by, run.substituted = source.answered_by, source.substituted
    session.add(run)
    session.flush()
    if not _adjust(session, run):
        if run.rows <= COUNTED_AT_ONCE:
            count_again(session, run)
        else:
            start_rescore_job(session, actor, run)
    return run


def _adjust(session: Session, run: Run) -> bool:
    """Finish the run at the cost of its changed rows, if they are few and none has gained or lost a label.

    A row that gains or loses a label moves every later row to another cross-validation fold.
    """
    earlier, positions = _changed(session, run)
    if earlier is None or earlier.usage is None:
        return False
    changes, index = changes_of(session, earlier), index_of(run, positions)
    if len(np.union1d(changes.index, index)) > MOST_CHANGES:
        return False
    before = columns.outcomes_at(session, earlier, positions.tolist())
    after = before.relabeled(columns.gold_at(session, run, positions.tolist()))
    places = kept_places(session, earlier, changes.since, index, before.gate_names)
    if places is None or not np.array_equal(before.gold == NONE, after.gold == NONE):
        return False
    changes = changes.then(index, after.gold, Cells.of(after, places), -Cells.of(before, places))
    same = {name: getattr(earlier, name) for name in ("usage", "rows_rejected", "rows_unanswered")}
    _finish(session, run, changes, **same)
    return True


def count_again(session: Session, run: Run, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
    """Finish the run with a checkpoint of its own. Raises InputError for a label that does not fit."""
    earlier, positions = _changed(session, run)
    gold: Ints = np.full((len(run.questions), run.rows), NONE, np.int16)
    if earlier is not None:
        gold = columns.all_outcomes_of(session, earlier).gold
    for start in range(0, len(positions), _BETWEEN_SAVES):
        progress(start, len(positions))
        part = positions[start : start + _BETWEEN_SAVES]
        gold[:, index_of(run, part)] = columns.gold_at(session, run, part.tolist())
    outcomes, usage = columns.scored_against(session, run, gold)
    unanswered = np.logical_or.reduce([outcomes.lacking(qid) for qid in outcomes.columns]).sum()
    number = rows_of(run).number
    files = checkpoint(outcomes, number)
    totals = {"usage": asdict(usage), "rows_rejected": usage.rejected, "rows_unanswered": int(unanswered)}
    if _finish(session, run, Changes(number), **totals):
        keep_files(session, run.rows_id, files)


def _changed(session: Session, run: Run) -> tuple[Run | None, Ints]:
    """Find the finished run on the same answers with the nearest labels, and the positions where they may differ."""
    version = rows_of(run)
    kin = select(Run).join(Run.dataset_version).where((Run.id == run.holder_id) | (Run.holder_id == run.holder_id))
    done = kin.where(Run.status == RunStatus.DONE, DatasetVersion.number <= version.number)
    earlier = session.scalar(done.order_by(DatasetVersion.number.desc()).limit(1))
    if earlier is None or earlier.rows != run.rows or not _read_alike(run, rows_of(earlier), version):
        return None, as_array(run)
    corrected = select(Correction.position).where(
        Correction.dataset_id == version.dataset_id,
        Correction.version.between(rows_of(earlier).number + 1, version.number),
    )
    return earlier, positions_in(run, np.unique(np.array(session.scalars(corrected).all(), np.int32)))


def _read_alike(run: Run, earlier: DatasetVersion, later: DatasetVersion) -> bool:
    """Say whether two versions read a Score's numbers alike. New labels can change whether they count from 0 or 1."""
    scores = {qid: question for qid, question in run.questions.items() if question["type"] == "score"}
    if not scores:
        return True
    then, since = (label_fit(version, scores) for version in (earlier, later))
    numbers = ({qid: number} for qid, question in scores.items() for number in range(len(labels_of(question)) + 1))
    return all(then.lenient(label) == since.lenient(label) for label in numbers)


def _finish(session: Session, run: Run, changes: Changes, **totals: Any) -> bool:
    """Mark the run as done and return True, unless it has been paused, cancelled or deleted meanwhile."""
    done = {"status": RunStatus.DONE, "finished_at": now(), "rows_done": run.rows}
    finish = update(Run).where(Run.id == run.id, Run.status.in_(UNFINISHED)).values(done | totals)
    if finished := session.scalar(finish.returning(Run.id)) is not None:
        keep_files(session, run.id, changes.files())
    return finished
