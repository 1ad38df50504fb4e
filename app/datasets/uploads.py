"""Storing a file's rows in short writes, and deleting those of a file that never became part of a dataset."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from app.db.engine import insert_many, transaction
from app.db.tables.base import now
from app.db.tables.datasets import Dataset, Row, Upload
from app.db.tables.projects import Project
from app.kit.errors import Conflict
from jevboard.evals.questions import json_chars
from jevboard.formats.hashes import pairing_hash, to_json
from jevboard.formats.rows import LabeledRow

BATCH_ROWS = 2_000
BATCH_CHARS = 4_000_000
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


def store(session: Session, upload: Upload, rows: Iterable[LabeledRow], progress: Callable[[int], None]) -> None:
    for batch in _batches(upload.id, rows):
        touch(session, upload, rows=upload.rows + len(batch))
        _insert(session, batch)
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


def _insert(session: Session, batch: list[dict[str, Any]]) -> None:
    driver = session.connection().connection.driver_connection
    if not isinstance(driver, psycopg.Connection):
        insert_many(session, Row, batch)
        return
    # psycopg sends an INSERT for each row, which takes several times as long.
    with driver.cursor() as cursor, cursor.copy(f"COPY {Row.__tablename__} ({', '.join(batch[0])}) FROM STDIN") as copy:
        for row in batch:
            copy.write_row(tuple(row.values()))


def _state_hashes(session: Session, uploads: Iterable[Upload]) -> NDArray[np.uint64]:
    packed = bytearray()
    for upload in uploads:
        for first in range(0, upload.rows, _HASH_ROWS):
            wanted = Row.upload_id == upload.id, Row.number.between(first, first + _HASH_ROWS - 1)
            packed += bytes.fromhex("".join(session.connection().scalars(select(Row.state_hash).where(*wanted))))
    return np.frombuffer(packed, np.uint64)


def _batches(upload_id: int, rows: Iterable[LabeledRow]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    chars = 0
    for number, row in enumerate(rows):
        state, labels, meta = to_json(row.state), to_json(row.labels), to_json(row.meta)
        batch.append(
            {
                "upload_id": upload_id,
                "number": number,
                "line": row.line,
                "state_hash": pairing_hash(row.state),
                "chars": json_chars(row.state),
                "labels": labels,
                "meta": meta,
                "state": state,
            }
        )
        chars += len(state) + len(labels) + len(meta)
        if len(batch) == BATCH_ROWS or chars >= BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch
