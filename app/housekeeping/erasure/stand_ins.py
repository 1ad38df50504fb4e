"""Replacing the hashes of erased states, from which a guess at the text could be confirmed.

A state gets one random stand-in for the whole project, so that runs, notes, predictions and evidence go on pairing.
That happens once its last copy is gone: while a row still has the text, its hash tells nothing more. An erased row
has the length 0 from then on, which is how it is known to be done.
"""

import json
import re
import secrets
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.core.db.engine import among, insert_many
from app.core.db.tables.baselines import Baseline, Prediction
from app.core.db.tables.datasets import ERASED, Dataset, DatasetVersion, Row, Upload
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.jobs import Job
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import MissNote, Run, RunRow
from app.core.jobs.batches import give_way
from app.core.jobs.turns import Work
from app.data.datasets.rows import find_version, in_pages, states_of
from app.data.datasets.sealed import seal_of
from app.data.datasets.service import lock_dataset
from app.experiments.baselines.predictions import erased_among
from app.housekeeping.erasure.rows import overwrite
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.wordings import sealed

Hashes = NDArray[np.uint64]

_MOST_DRAWS = 1000
_LONGEST_ROW = re.compile(r" The longest is row [\d,]+, with [\d,]+ characters\.")


@dataclass(frozen=True)
class StandIns:
    """The `real` hashes in ascending order, and what is `drawn` for each. Replacing twice changes nothing more."""

    real: Hashes
    drawn: Hashes

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(*np.frombuffer(stored, "<u8").reshape(2, -1))

    def to_bytes(self) -> bytes:
        return np.stack([self.real, self.drawn]).astype("<u8").tobytes()

    def concern(self, states: Ints) -> Mask:
        """Mark the states that are to be replaced, or have been."""
        return np.isin(unsigned(states), self.real) | np.isin(unsigned(states), self.drawn)

    def replaced(self, states: Ints) -> Hashes:
        at = np.searchsorted(self.real, unsigned(states)).clip(max=len(self.real) - 1)
        return np.where(self.real[at] == unsigned(states), self.drawn[at], unsigned(states))


def as_numbers(hashes: list[str]) -> Hashes:
    return np.array([int(one, 16) for one in hashes], np.uint64)


def as_texts(hashes: Ints) -> list[str]:
    return [f"{one:016x}" for one in unsigned(hashes).tolist()]


def _datasets_of(session: Session, project: Project) -> list[Dataset]:
    query = select(Dataset).where(Dataset.project_id == project.id).order_by(Dataset.id)
    return list(session.scalars(query.execution_options(populate_existing=True)))


def erased_datasets(session: Session, project: Project) -> list[Dataset]:
    """List a project's datasets that have erased rows."""
    return [dataset for dataset in _datasets_of(session, project) if dataset.erased]


def without_a_copy(session: Session, project: Project, states: Hashes) -> Hashes:
    """Give, in ascending order, those of the states whose text no row of the project has."""
    states = np.unique(states)
    for dataset in _datasets_of(session, project) if len(states) else ():
        own = states_of(session, find_version(session, dataset))
        states = states[~np.isin(states, own[~erased_among(dataset, np.arange(len(own)))])]
    return states


def draw(session: Session, project: Project) -> StandIns:
    """Draw a stand-in for each erased state that needs one, on the same side of any seal as the state was."""
    found, sides = [_erased_in_imported_runs(session, project)], []
    for dataset in erased_datasets(session, project):
        states, lengths = states_of(session, find_version(session, dataset)), _lengths(session, dataset)
        lengths, states = lengths[: len(states)], states[: len(lengths)]
        found.append(states[erased_among(dataset, np.arange(len(states))) & (lengths > 0)])
        if seal := seal_of(session, dataset.id):
            sides.append((seal, found[-1]))
    real = without_a_copy(session, project, np.concatenate(found))
    drawn, unsettled = np.empty_like(real), np.arange(len(real))
    for _ in range(_MOST_DRAWS):
        drawn[unsettled] = np.frombuffer(secrets.token_bytes(8 * len(unsettled)), np.uint64)
        crossed = np.zeros(len(unsettled), np.bool_)
        for seal, states in sides:
            before, after = (sealed(hashes[unsettled], seal.share, seal.salt) for hashes in (real, drawn))
            crossed |= (before != after) & np.isin(real[unsettled], states)
        if not len(unsettled := unsettled[crossed]):
            break
    return StandIns(real, drawn)


def replace_in_dataset(work: Work, dataset: Dataset, stand_ins: StandIns) -> bool:
    """Give a dataset's erased rows their stand-ins, and take their lengths out of its versions. Say if it had any."""
    session = work.session
    states = states_of(session, find_version(session, dataset))
    positions = np.flatnonzero(stand_ins.concern(states) & erased_among(dataset, np.arange(len(states))))
    if not len(positions):
        return False
    states = stand_ins.replaced(states)
    for page in in_pages(positions):
        drawn = zip(page.tolist(), as_texts(states[page]), strict=True)
        with give_way():
            overwrite(session, dataset.id, {position: {"state_hash": state, "chars": 0} for position, state in drawn})
            work.save()
    _forget_lengths(session, dataset)
    work.save()
    return True


def replace_in_records(work: Work, project: Project, stand_ins: StandIns) -> None:
    """Give the stand-ins to what is keyed by a state: miss notes, uploaded predictions and evidence."""
    session = work.session
    uploaded = select(Baseline.id).where(Baseline.project_id == project.id, Baseline.census.is_not(None))
    baseline_ids = session.scalars(uploaded).all()
    for page in in_pages(np.arange(len(stand_ins.real))):
        drawn = dict(zip(as_texts(stand_ins.real[page]), as_texts(stand_ins.drawn[page]), strict=True))
        with give_way():
            _move_notes(session, project, drawn)
            for baseline_id in baseline_ids:
                _move_predictions(session, baseline_id, drawn)
            work.save()
    for baseline in session.scalars(select(Baseline).where(Baseline.id.in_(baseline_ids))).all():
        baseline.census = baseline.census and baseline.census | {"state_chars": 0, "longest": []}
    for evidence_id in session.scalars(select(EvidenceBatch.id).where(EvidenceBatch.project_id == project.id)).all():
        this = EvidenceBatch.id == evidence_id
        states = np.frombuffer(session.scalar(select(EvidenceBatch.states).where(this).with_for_update()) or b"", "<u8")
        if stand_ins.concern(states).any():
            replaced = stand_ins.replaced(states).astype("<u8").tobytes()
            session.execute(update(EvidenceBatch).where(this).values(states=replaced))
        work.save()


def _move_notes(session: Session, project: Project, drawn: dict[str, str]) -> None:
    """Give miss notes their stand-ins, and erase their text, which may quote the row. A miss keeps its kind."""
    theirs = MissNote.project_id == project.id, among(MissNote.state_hash.expression, list(drawn))
    for note in session.scalars(select(MissNote).where(*theirs)).all():
        note.state_hash, note.note = drawn[note.state_hash], note.note and ERASED
        twin = MissNote.state_hash == note.state_hash, MissNote.question == note.question, MissNote.id != note.id
        with session.no_autoflush:  # someone may have just noted the row under its stand-in
            session.execute(delete(MissNote).where(theirs[0], *twin))


def _move_predictions(session: Session, baseline_id: int, drawn: dict[str, str]) -> None:
    theirs = Prediction.baseline_id == baseline_id, among(Prediction.state_hash.expression, list(drawn))
    gone = session.connection().execute(
        delete(Prediction).where(*theirs).returning(Prediction.state_hash, Prediction.labels)
    )
    moved = [{"baseline_id": baseline_id, "state_hash": drawn[state], "labels": labels} for state, labels in gone.all()]
    insert_many(session, Prediction, moved)


def _erased_in_imported_runs(session: Session, project: Project) -> Hashes:
    """Find the erased states of imported runs. An imported row has no text, so it counts as erased if its meta was."""
    runs = select(Run.id).where(Run.project_id == project.id, Run.dataset_version_id.is_(None))
    erased = select(RunRow.imported).where(RunRow.run_id.in_(runs), RunRow.imported.contains(ERASED))
    rows = (json.loads(kept or "") for kept in session.scalars(erased))
    return as_numbers([row["state_hash"] for row in rows if row["chars"] != 0 and ERASED in row["meta"].values()])


def _lengths(session: Session, dataset: Dataset) -> Ints:
    query = select(Row.chars).join(Upload).where(Upload.dataset_id == dataset.id).order_by(Upload.start, Row.number)
    return np.fromiter(session.connection().scalars(query), np.int64)


def _forget_lengths(session: Session, dataset: Dataset) -> None:
    """Take erased states' lengths out of a census, which has the longest ones and a total that gives away the rest."""
    lock_dataset(session, dataset)
    lengths = _lengths(session, dataset)
    totals, removed = np.concatenate([[0], np.cumsum(lengths)]), 0
    versions = select(DatasetVersion).where(DatasetVersion.dataset_id == dataset.id).order_by(DatasetVersion.number)
    for version in session.scalars(versions.execution_options(populate_existing=True)).all():
        removed += 0 if version.removed is None else int(lengths[version.removed])
        census: dict[str, Any] = version.stored_census | {"state_chars": int(totals[version.stop]) - removed}
        if "longest" in census:
            longest = ([int(lengths[number - 1]), number] for _, number in census["longest"])
            census["longest"] = sorted(longest, key=lambda entry: (-entry[0], entry[1]))
        version.stored_census, version.warnings = census, [_LONGEST_ROW.sub("", one) for one in version.warnings]
    for job in session.scalars(select(Job).where(Job.project_id == dataset.project_id, Job.result.is_not(None))).all():
        if _LONGEST_ROW.search(result := json.dumps(job.result)):
            job.result = json.loads(_LONGEST_ROW.sub("", result))
