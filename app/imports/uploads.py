"""Storing a file's rows in short writes."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.bulk import insert_tuples
from app.db.tables.datasets import Dataset, Row, Upload
from jevboard.evals.questions import json_chars
from jevboard.formats.checked import CheckedFile
from jevboard.formats.hashes import pairing_hash, to_json

BATCH_ROWS = 5_000
_BATCH_CHARS = 4_000_000
_COLUMNS = "upload_id", "number", "line", "state_hash", "chars", "labels", "meta", "state"
_REMEMBERED = 10_000
_HASH_ROWS = 50_000


def store(session: Session, upload: Upload, checked: CheckedFile) -> Iterator[None]:
    """Insert the rows that the upload lacks, pausing after each batch so that the caller can commit."""
    for batch in _batches(upload.id, upload.rows, checked):
        insert_tuples(session, Row, _COLUMNS, batch)
        upload.rows += len(batch)
        yield


def known_states(session: Session, upload: Upload, dataset: Dataset) -> int:
    """How many of the upload's rows have a state that is in the dataset already."""
    earlier = session.scalars(select(Upload).where(Upload.dataset_id == dataset.id)).all()
    return int(np.isin(_state_hashes(session, [upload]), _state_hashes(session, earlier)).sum())


def _state_hashes(session: Session, uploads: Iterable[Upload]) -> NDArray[np.uint64]:
    packed = bytearray()
    for upload in uploads:
        for first in range(0, upload.rows, _HASH_ROWS):
            wanted = Row.upload_id == upload.id, Row.number.between(first, first + _HASH_ROWS - 1)
            packed += bytes.fromhex("".join(session.connection().scalars(select(Row.state_hash).where(*wanted))))
    return np.frombuffer(packed, np.uint64)


def _batches(upload_id: int, start: int, checked: CheckedFile) -> Iterator[list[tuple[Any, ...]]]:
    labels_json, meta_json = _remembering(checked.fit.respell if checked.fit else dict), _remembering(dict)
    batch: list[tuple[Any, ...]] = []
    chars = 0
    for number, row in islice(enumerate(checked.typed_rows()), start, None):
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
