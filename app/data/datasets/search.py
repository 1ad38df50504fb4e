"""Finding rows by the words in the values of their state and meta, as `app.core.kit.matching` compares them.

An index of trigrams names the rows that may hold the words, and each is then read. It is built in the background, so
that imports do not wait for it; the rows that it has not reached yet are all read.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Protocol

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.kit.matching import Phrase, folded_values
from app.core.settings import settings
from app.data.datasets import index_postgres, index_sqlite
from app.data.datasets.rows import PAGE_ROWS, StoredRow, as_uploaded, read_at, read_range
from jevboard.evals.arrays import Ints

Entries = list[tuple[int, str]]  # positions, and the words there

_BATCH_ROWS = 5_000
_BATCH_CHARS = 2_000_000


class Index(Protocol):
    def indexed(self, session: Session, dataset: Dataset) -> int:
        """Count the dataset's first positions that the index covers."""

    def candidates(self, session: Session, dataset: Dataset, needle: str) -> tuple[list[int], int]:
        """Give the ascending positions that may hold a folded needle of three characters or more, and `indexed`."""

    def hold(self, session: Session, dataset: Dataset) -> None:
        """Keep erasures from passing a batch. Call it before rows are read for `add`."""

    def add(self, session: Session, dataset: Dataset, entries: Entries) -> None: ...

    def settle(self, session: Session) -> None:
        """Tidy the index. Call it after the last of many calls of `add`."""

    def replace(self, session: Session, dataset: Dataset, entries: Entries) -> None:
        """Replace erased rows' text, in the transaction that raises the locked dataset's `text_revision`."""

    def drop_stale(self, session: Session) -> Iterator[None]:
        """Remove what it has of deleted datasets and erased rows, pausing wherever the caller should commit."""


def index() -> Index:
    return index_sqlite if settings().sqlite_file else index_postgres


def entries_of(rows: Sequence[StoredRow]) -> Entries:
    return [(row.position, folded_values(row.state, row.meta)) for row in rows]


def possible(session: Session, dataset: Dataset, stop: int, phrase: Phrase) -> Iterator[range | list[int]]:
    """Yield pages of the positions before `stop` that may hold the phrase."""
    needle = phrase.folded
    found, indexed = index().candidates(session, dataset, needle) if len(needle) >= 3 else ([], 0)
    found = [position for position in found if position < stop]
    return chain(
        (found[first : first + PAGE_ROWS] for first in range(0, len(found), PAGE_ROWS)),
        (range(first, min(first + PAGE_ROWS, stop)) for first in range(indexed, stop, PAGE_ROWS)),
    )


def pages_holding(
    session: Session, version: DatasetVersion, words: str, among: Ints | None = None
) -> Iterator[list[StoredRow]]:
    """Yield the version's rows that hold the words, `among` some ascending positions or all."""
    phrase = Phrase(words)
    for page in possible(session, version.dataset, version.stop, phrase):
        if among is not None:
            first, last = np.searchsorted(among, np.array([page[0], page[-1]], among.dtype))
            page = np.intersect1d(among[first : last + 1], page).tolist()
        whole = isinstance(page, range)
        rows = (
            read_range(session, version, page[0], page[-1] + 1) if whole else read_at(session, version, page).values()
        )
        likely = (row for row in rows if phrase.may_be_in(row.state_json + row.meta_json))
        yield [row for row in likely if phrase.is_in(row.state, row.meta)]


def extend(session: Session, dataset: Dataset, stop: int) -> bool:
    """Index the next batch of the rows before `stop`, and tell whether more are left."""
    index().hold(session, dataset)
    start, chars = index().indexed(session, dataset), 0
    entries: Entries = []
    for first in range(start, min(start + _BATCH_ROWS, stop), PAGE_ROWS):
        page = entries_of(as_uploaded(session, dataset.id, range(first, min(first + PAGE_ROWS, stop))))
        entries += page
        if (chars := chars + sum(len(words) for _, words in page)) > _BATCH_CHARS:
            break
    if entries:
        index().add(session, dataset, entries)
    return bool(entries) and start + len(entries) < stop
