"""Finding rows by the words in their state and meta.

An index of trigrams names the rows that may hold the words, and each is then read. It is built in the background, so
that imports do not wait for it; the rows that it has not reached yet are all read.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
from sqlalchemy.orm import Session

from app.datasets import index_postgres, index_sqlite
from app.datasets.rows import PAGE_ROWS, StoredRow, as_uploaded, read_at, read_range
from app.db.tables.base import storable
from app.db.tables.datasets import ERASED, Dataset, DatasetVersion
from app.kit.wording import text
from app.settings import settings
from jevboard.evals.arrays import Ints
from jevboard.evals.baselines import texts_in

Entries = list[tuple[int, str]]  # positions, and the words there

_BATCH_ROWS = 5_000
_BATCH_CHARS = 2_000_000


class Index(Protocol):
    def indexed(self, session: Session, dataset: Dataset) -> int:
        """How many of the dataset's first positions it covers."""

    def candidates(self, session: Session, dataset: Dataset, needle: str) -> tuple[list[int], int]:
        """The ascending positions that may hold a folded needle of three characters or more, and `indexed`."""

    def hold(self, session: Session, dataset: Dataset) -> None:
        """Comes before rows are read for `add`."""

    def add(self, session: Session, dataset: Dataset, entries: Entries) -> None: ...

    def settle(self, session: Session) -> None:
        """Comes after the last of many `add`."""

    def replace(self, session: Session, dataset: Dataset, entries: Entries) -> None:
        """For rows that have been erased, in the transaction that raises the locked dataset's `text_revision`."""

    def drop_stale(self, session: Session) -> Iterator[None]:
        """Remove what it has of deleted datasets and erased rows, pausing wherever the caller should commit."""


def index() -> Index:
    return index_sqlite if settings().sqlite_file else index_postgres


def fold(words: str) -> str:
    return storable(words).casefold()


def words_of(state: Any, meta: dict[str, Any], *, keys: bool = True) -> str:
    """All that a search looks in, folded. Without `keys`, of a structured state only its texts."""
    parts = []
    for value in (state, *meta.values()):
        if isinstance(value, str):
            parts += [value] * (value != ERASED)
        elif value is not None:
            whole = text(value) if keys or value is not state else ""
            # JSON escapes quotes and line ends, which people type as they are.
            parts += [whole, *texts_in(value)] if not whole or "\\" in whole else [whole]
    return fold("\n".join(parts))


def entries_of(rows: Sequence[StoredRow]) -> Entries:
    return [(row.position, words_of(row.state, row.meta)) for row in rows]


def possible(session: Session, dataset: Dataset, stop: int, words: str) -> Iterator[range | list[int]]:
    """Pages of the positions before `stop` that may hold the words."""
    needle = fold(words)
    found, indexed = index().candidates(session, dataset, needle) if len(needle) >= 3 else ([], 0)
    found = [position for position in found if position < stop]
    return chain(
        (found[first : first + PAGE_ROWS] for first in range(0, len(found), PAGE_ROWS)),
        (range(first, min(first + PAGE_ROWS, stop)) for first in range(indexed, stop, PAGE_ROWS)),
    )


def pages_holding(
    session: Session, version: DatasetVersion, words: str, among: Ints | None = None, *, keys: bool = True
) -> Iterator[list[StoredRow]]:
    """The version's rows that hold the words in any letter case, `among` some ascending positions or all."""
    needle = fold(words)
    for page in possible(session, version.dataset, version.stop, words):
        if among is not None:
            first, last = np.searchsorted(among, np.array([page[0], page[-1]], among.dtype))
            page = np.intersect1d(among[first : last + 1], page).tolist()
        whole = isinstance(page, range)
        rows = (
            read_range(session, version, page[0], page[-1] + 1) if whole else read_at(session, version, page).values()
        )
        yield [row for row in rows if needle in words_of(row.state, row.meta, keys=keys)]


def extend(session: Session, dataset: Dataset, stop: int) -> bool:
    """Index the next batch of the rows before `stop`. Whether more are left."""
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
