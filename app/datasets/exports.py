"""A dataset version as a file. Call these in a session; the lines that they give need none."""

from collections.abc import Iterator
from typing import Any

from app.datasets.rows import StoredRow, scan
from app.db.tables.datasets import DatasetVersion
from app.kit.wording import text
from jevboard.formats.columns import LABELS_PREFIX, META_PREFIX
from jevboard.formats.rows import LabeledRow, row_line
from jevboard.formats.spreadsheet import csv_lines


def filename_of(version: DatasetVersion, suffix: str) -> str:
    return f"{version.dataset.name}-v{version.number}.{suffix}"


def jsonl_lines(version: DatasetVersion) -> Iterator[str]:
    return (row_line(LabeledRow(row.state, row.labels, row.meta)) + "\n" for page in scan(version) for row in page)


def table_lines(version: DatasetVersion) -> Iterator[str]:
    """CSV whose headings say each column's role, so that it imports again with no mapping."""
    label_keys, meta_keys = list(version.census["labels"]), list(version.census["meta"])

    def cells(row: StoredRow) -> list[Any]:
        return [text(row.state), *map(row.labels.get, label_keys), *map(row.meta.get, meta_keys)]

    header = ["state", *(LABELS_PREFIX + key for key in label_keys), *(META_PREFIX + key for key in meta_keys)]
    return csv_lines(header, (cells(row) for page in scan(version) for row in page))
