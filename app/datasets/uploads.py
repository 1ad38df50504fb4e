"""Storing a file's rows in short writes, and deleting those of a file that never became part of a dataset."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from app.db.bulk import insert_tuples
from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.datasets import Dataset, Row, Upload
from app.db.tables.projects import Project
from app.kit.errors import Conflict
from jevboard.evals.questions import json_chars
from jevboard.formats.checked import CheckedFile
from jevboard.formats.hashes import pairing_hash, to_json

BATCH_ROWS = 5_000
_BATCH_CHARS = 4_000_000
_COLUMNS = "upload_id", "number", "line", "state_hash", "chars", "labels", "meta", "state"
_REMEMBERED = 10_000
_HASH_ROWS = 50_000


@contextmanager
def uploading(session: Session, project: Project, filename: str) -> Iterator[Upload]:
    """An upload to fill and attach. It commits the session. If the block fails, nothing of the upload is left."""
    upload = Upload(project_id=project.id, filename=filename)
    session.add(upload)
    session.commit()
    upload_id = upload.id
    try:
        yield upload
    except Exception:
        session.rollback()
        discard(upload_id)
        raise


def store(session: Session, upload: Upload, checked: CheckedFile, progress: Callable[[int], None]) -> None:
    for batch in _batches(upload.id, checked):
        touch(session, upload, rows=upload.rows + len(batch))
        insert_tuples(session, Row, _COLUMNS, batch)
        session.commit()
        progress(upload.rows)


def touch(session: Session, upload: Upload, **changes: Any) -> None:
    """Change an upload, unless it has been given up: some of its rows may be gone by then."""
    alive = update(Upload).where(Upload.id == upload.id, Upload.touched_at.is_not(None))
    if session.scalar(alive.values(touched_at=now(), **changes).returning(Upload.id)) is None:
        raise Conflict("The import stalled or its project was deleted, so nothing was stored. Try again.")


def known_states(session: Session, upload: Upload, dataset: Dataset) -> int:
    """How many of the upload's rows have a state that is in the dataset already."""
    earlier = session.scalars(select(Upload).where(Upload.dataset_id == dataset.id)).all()
    return int(np.isin(_state_hashes(session, [upload]), _state_hashes(session, earlier)).sum())


def discard(upload_id: int) -> None:
    """Delete an upload that belongs to no dataset, a batch at a time."""
    with transaction() as session:
        loose = update(Upload).where(Upload.id == upload_id, Upload.dataset_id.is_(None))
        if session.scalar(loose.values(touched_at=None).returning(Upload.id)) is None:
            return
        session.commit()
        while (last := session.scalar(select(func.max(Row.number)).where(Row.upload_id == upload_id))) is not None:
            session.execute(delete(Row).where(Row.upload_id == upload_id, Row.number > last - BATCH_ROWS))
            session.commit()
        session.execute(delete(Upload).where(Upload.id == upload_id))


def _state_hashes(session: Session, uploads: Iterable[Upload]) -> NDArray[np.uint64]:
    packed = bytearray()
    for upload in uploads:
        for first in range(0, upload.rows, _HASH_ROWS):
            wanted = Row.upload_id == upload.id, Row.number.between(first, first + _HASH_ROWS - 1)
            packed += bytes.fromhex("".join(session.connection().scalars(select(Row.state_hash).where(*wanted))))
    return np.frombuffer(packed, np.uint64)


def _batches(upload_id: int, checked: CheckedFile) -> Iterator[list[tuple[Any, ...]]]:
    labels_json, meta_json = _remembering(checked.fit.respell if checked.fit else dict), _remembering(dict)
    batch: list[tuple[Any, ...]] = []
    chars = 0
    for number, row in enumerate(checked.typed_rows()):
        state, labels, meta = to_json(row.state), labels_json(row.labels), meta_json(row.meta)
        batch.append((upload_id, number, row.line, pairing_hash(row.state), json_chars(row.state), labels, meta, state))
        chars += len(state) + len(labels) + len(meta)
        if len(batch) == BATCH_ROWS or chars >= _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def _remembering(convert: Callable[[dict[str, Any]], dict[str, Any]]) -> Callable[[dict[str, Any]], str]:
    """The JSON of a converted record. Most rows have the labels and the meta of many others."""
    known: dict[bytes, str] = {}

    def encode(record: dict[str, Any]) -> str:
        key = marshal.dumps(record, 2)  # unlike ==, it tells true from 1; later versions depend on what is shared
        if (text := known.get(key)) is None:
            text = to_json(convert(record))
            if len(known) < _REMEMBERED and len(key) < 1_000:
                known[key] = text
        return text

    return encode
