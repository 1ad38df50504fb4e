"""Storing a file's rows in short writes."""

from collections.abc import Collection, Iterator
from itertools import count, groupby, islice, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.core.db.bulk import insert_tuples
from app.core.db.tables.datasets import Dataset, DatasetVersion, Row, Upload
from app.core.jobs.turns import Work
from app.data.datasets.rows import StoredRow, find_version, no_progress, read_at, state_hashes, states_of
from jevboard.evals.questions import json_chars
from jevboard.formats.batches import unpack
from jevboard.formats.checked import CheckedFile
from jevboard.formats.hashes import pairing_hash, to_json

BATCH_ROWS = 5_000
_BATCH_CHARS = 4_000_000
_COLUMNS = "upload_id", "number", "line", "state_hash", "chars", "labels", "meta", "state"


def store(session: Session, project_id: int, filename: str, checked: CheckedFile, work: Work | None) -> Upload:
    """Store a file's rows, in no dataset yet. With `work` each batch is committed, and a job goes on where it was."""
    save = work.save if work else no_progress
    if work and "upload" in work.job.cursor:
        upload = session.get_one(Upload, work.job.cursor["upload"])
    else:
        upload = Upload(project_id=project_id, filename=filename, rows=0)
        session.add(upload)
        session.flush()
        save({"upload": upload.id})
    save(stage="storing", done=upload.rows, total=checked.census.rows)
    for batch in _batches(upload.id, upload.rows, checked):
        insert_tuples(session, Row, _COLUMNS, batch)
        upload.rows += len(batch)
        save({"rows": upload.rows}, done=upload.rows)
    return upload


def known_states(session: Session, upload: Upload, dataset: Dataset) -> int:
    """Count the upload's rows whose state is in the dataset already."""
    latest = find_version(session, dataset)
    there = np.delete(states_of(session, latest), latest.holes)
    return int(np.isin(state_hashes(session, [upload]), there).sum())


def known_among(session: Session, dataset: Dataset, states: list[Any]) -> int:
    """Count how many of a few states are in the dataset already."""
    hashes = list(map(pairing_hash, states))
    there = {row.state_hash for _, rows in rows_with(session, Upload.dataset_id == dataset.id, hashes) for row in rows}
    return sum(state in there for state in hashes)


def rows_with(
    session: Session, uploads: ColumnElement[bool], hashes: list[str]
) -> Iterator[tuple[DatasetVersion, Collection[StoredRow]]]:
    """Find up to a page of states in some uploads. Yield each dataset's latest version, with a row for each state."""
    query = select(Upload.dataset_id, Row.state_hash, Row.number + Upload.start).join(Row, Row.upload_id == Upload.id)
    query = query.where(uploads, Upload.dataset_id.is_not(None), Row.state_hash.in_(hashes))
    for dataset_id, found in groupby(session.execute(query.order_by(Upload.dataset_id)).all(), itemgetter(0)):
        latest = find_version(session, session.get_one(Dataset, dataset_id))
        holes = set(latest.holes)
        positions = {state: position for _, state, position in found if position not in holes}
        yield latest, read_at(session, latest, positions.values()).values()


def _batches(upload_id: int, start: int, checked: CheckedFile) -> Iterator[list[tuple[Any, ...]]]:
    values: list[tuple[Any, ...]] = []
    chars = 0
    for row in islice(_rows(upload_id, checked), start, None):
        values.append(row)
        chars += len(row[-1]) + len(row[-2]) + len(row[-3])
        if len(values) == BATCH_ROWS or chars >= _BATCH_CHARS:
            yield values
            values, chars = [], 0
    if values:
        yield values


def _rows(upload_id: int, checked: CheckedFile) -> Iterator[tuple[Any, ...]]:
    """Yield each row's values for `_COLUMNS`."""
    respell, done = checked.fit.respell if checked.fit else dict, 0
    for states, labels, meta, lines in checked.as_typed.batches():
        labels_json = {packed: to_json(respell(unpack(packed))) for packed in set(labels)}
        meta_json = {packed: to_json(unpack(packed)) for packed in set(meta)}
        yield from zip(
            repeat(upload_id),
            count(done),
            lines,
            map(pairing_hash, states),
            map(json_chars, states),
            map(labels_json.__getitem__, labels),
            map(meta_json.__getitem__, meta),
            map(to_json, states),
        )
        done += len(lines)
