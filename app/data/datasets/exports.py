"""A dataset version as a file. Call these in a session; the lines that they give need none."""

from collections.abc import Iterator

from sqlalchemy.orm import Session, object_session

from app.core.db.tables.datasets import DatasetVersion
from app.data.datasets.rows import scan
from app.data.datasets.sealed import rows_without, unopened_seal_of
from app.data.datasets.summary import Labeling
from jevboard.formats.headings import LABELS_PREFIX, META_PREFIX
from jevboard.formats.rows import LabeledRow, row_line
from jevboard.formats.spreadsheet import csv_lines


def filename_of(version: DatasetVersion, suffix: str) -> str:
    """Name the file. One that lacks the sealed rows says so, or it could be taken for a whole copy."""
    session = object_session(version)
    partial = "-without-sealed-rows" if session and unopened_seal_of(session, version.dataset_id) else ""
    return f"{version.dataset.name}-v{version.number}{partial}.{suffix}"


def jsonl_lines(session: Session, version: DatasetVersion) -> Iterator[str]:
    return (row_line(row) + "\n" for row in _rows(session, Labeling(version, version.question_set)))


def table_lines(session: Session, version: DatasetVersion) -> Iterator[str]:
    """CSV whose headings say each column's role, so that it imports again with no mapping."""
    labeling = Labeling(version, version.question_set)
    label_keys = list(dict.fromkeys(labeling.fit.keys.get(key, key) for key in labeling.census.labels))
    meta_keys = list(labeling.census.meta)
    header = ["state", *(LABELS_PREFIX + key for key in label_keys), *(META_PREFIX + key for key in meta_keys)]
    rows = (
        [row.state, *map(row.labels.get, label_keys), *map(row.meta.get, meta_keys)] for row in _rows(session, labeling)
    )
    return csv_lines(header, rows)


def _rows(session: Session, labeling: Labeling) -> Iterator[LabeledRow]:
    """Yield the rows, with labels spelled as the version's own questions spell them, as on its page."""
    seal = unopened_seal_of(session, labeling.version.dataset_id)
    rows = (row for page in scan(labeling.version) for row in rows_without(seal, page))
    return (LabeledRow(row.state, labeling.fit.lenient(row.labels), row.meta) for row in rows)
