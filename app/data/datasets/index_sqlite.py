"""The search index on SQLite: an FTS5 file for each dataset, beside the database. `search.Index` is the contract.

Apart from the database, it never holds the one write lock and is in no backup. It has the positions of each trigram
and no text. A file that is missing, damaged or stale is built again.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db import sqlite_files
from app.core.db.tables.datasets import Dataset, Upload
from app.core.settings import settings
from app.data.datasets.rows import holding

_TABLE = """CREATE VIRTUAL TABLE IF NOT EXISTS texts
    USING fts5(words, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1')"""
_MOST_TRIGRAMS = 40
_FOLDING = 2  # raise it when `app.core.kit.matching` folds text differently, so that every file is stale


@cache
def available() -> bool:
    """Tell whether this build of SQLite has FTS5."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as trial:
        return bool(trial.execute(_TABLE))
    return False


def indexed(session: Session, dataset: Dataset) -> int:
    with suppress(sqlite3.DatabaseError), sqlite_files.connect(_file(dataset)) as index:
        return _progress(session, dataset, index)
    return 0


def candidates(session: Session, dataset: Dataset, needle: str) -> tuple[list[int], int]:
    trigrams = list(dict.fromkeys(needle[at : at + 3] for at in range(len(needle) - 2)))[:_MOST_TRIGRAMS]
    query = " AND ".join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams)
    with suppress(sqlite3.DatabaseError), sqlite_files.connect(_file(dataset)) as index:
        rows = _progress(session, dataset, index)
        found = index.execute("SELECT rowid FROM texts WHERE texts MATCH ? AND rowid < ? ORDER BY rowid", (query, rows))
        return [position for (position,) in found], rows
    return [], 0


def hold(session: Session, dataset: Dataset) -> None:
    """Take no lock: rows that are read before an erasure go to a file that it makes stale."""
    session.refresh(dataset)


def add(session: Session, dataset: Dataset, entries: list[tuple[int, str]]) -> None:
    file, rows = _file(dataset), entries[-1][0] + 1
    if entries[0][0] == 0:
        file.unlink(missing_ok=True)
    sqlite_files.create(file)
    with sqlite_files.connect(file) as index, index:
        index.execute(_TABLE)
        index.execute("CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, indexed INTEGER, upload TEXT)")
        index.executemany("INSERT INTO texts (rowid, words) VALUES (?, ?)", entries)
        index.execute("REPLACE INTO progress VALUES (1, ?, ?)", (rows, _upload_at(session, dataset, rows - 1)))


def settle(session: Session) -> None:
    """Do nothing, since FTS5 merges its segments as it goes."""


def replace(session: Session, dataset: Dataset, entries: list[tuple[int, str]]) -> None:
    """Leave the old index behind, since the new `text_revision` names another file."""


def drop_stale(session: Session) -> Iterator[None]:
    # Listed first, so that a file that is made meanwhile is not taken for stale.
    if present := list(_folder().glob("*")):
        wanted = {
            _file(one).name for one in session.execute(select(Dataset.id, Dataset.created_at, Dataset.text_revision))
        }
        for file in present:
            if file.name.removesuffix("-journal") not in wanted:
                file.unlink(missing_ok=True)
    yield


def _progress(session: Session, dataset: Dataset, index: sqlite3.Connection) -> int:
    """Count the rows indexed. After a restore, the dataset may have other rows than the file was made from."""
    rows, upload = index.execute("SELECT indexed, upload FROM progress").fetchone() or (0, "")
    return rows if upload == _upload_at(session, dataset, rows - 1) else 0


def _upload_at(session: Session, dataset: Dataset, position: int) -> str:
    return str(session.scalar(select(Upload.created_at).where(holding(dataset.id, position, position))))


def _file(dataset: Any) -> Path:
    return _folder() / f"{dataset.id}-{dataset.created_at:%Y%m%d%H%M%S%f}-{dataset.text_revision}-{_FOLDING}"


def _folder() -> Path:
    return Path(f"{settings().sqlite_file}.search")
