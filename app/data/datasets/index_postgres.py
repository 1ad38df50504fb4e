"""The search index on Postgres: rows' folded words, under a pg_trgm index. `search.Index` is the contract.

Its two tables are derived and exist on Postgres alone, so they are not among `app.core.db.tables`.
"""

from collections.abc import Iterator

from sqlalchemy import Integer, Text, column, delete, select, table, text
from sqlalchemy.orm import Session

from app.core.db.engine import upsert
from app.core.db.tables.datasets import Dataset

_TEXTS = table("search_texts", column("dataset_id", Integer), column("position", Integer), column("words", Text))
_PROGRESS = table("search_progress", column("dataset_id", Integer), column("indexed", Integer))
_GIVEN = "unnest(CAST(:positions AS integer[]), CAST(:words AS text[])) AS given (position, words)"
_DELETED_AT_ONCE = 10_000


def indexed(session: Session, dataset: Dataset) -> int:
    return session.scalar(select(_PROGRESS.c.indexed).where(_PROGRESS.c.dataset_id == dataset.id)) or 0


def candidates(session: Session, dataset: Dataset, needle: str) -> tuple[list[int], int]:
    rows = indexed(session, dataset)
    holding = _TEXTS.c.dataset_id == dataset.id, _TEXTS.c.words.contains(needle, autoescape=True)
    # A plan that is kept for any words would read the whole table.
    session.execute(text("SET LOCAL plan_cache_mode = force_custom_plan"))
    found = session.scalars(select(_TEXTS.c.position).where(*holding))
    return sorted(position for position in found if position < rows), rows


def hold(session: Session, dataset: Dataset) -> None:
    """Lock the dataset, so that an erasure or a deletion waits for this batch and then finds it."""
    session.execute(select(Dataset.id).where(Dataset.id == dataset.id).with_for_update(read=True))


def add(session: Session, dataset: Dataset, entries: list[tuple[int, str]]) -> None:
    statement = f"INSERT INTO search_texts SELECT :dataset, position, words FROM {_GIVEN} ON CONFLICT DO NOTHING"
    session.execute(text(statement), _given(dataset, entries))
    progress = {"indexed": entries[-1][0] + 1}
    noted = upsert(_PROGRESS).values(dataset_id=dataset.id, **progress)
    session.execute(noted.on_conflict_do_update(index_elements=["dataset_id"], set_=progress))


def settle(session: Session) -> None:
    """Sort the waiting entries into the index. Every search would read them all until autovacuum came by."""
    session.execute(text("SELECT gin_clean_pending_list(to_regclass('ix_search_texts_words'))"))
    session.execute(text("ANALYZE search_texts"))


def replace(session: Session, dataset: Dataset, entries: list[tuple[int, str]]) -> None:
    same = "kept.dataset_id = :dataset AND kept.position = given.position"
    statement = f"UPDATE search_texts AS kept SET words = given.words FROM {_GIVEN} WHERE {same}"
    session.execute(text(statement), _given(dataset, entries))


def drop_stale(session: Session) -> Iterator[None]:
    orphans = select(_PROGRESS).where(_PROGRESS.c.dataset_id.not_in(select(Dataset.id)))
    for dataset_id, rows in session.execute(orphans).all():
        for first in range(0, rows, _DELETED_AT_ONCE):
            batch = _TEXTS.c.position.between(first, first + _DELETED_AT_ONCE - 1)
            session.execute(delete(_TEXTS).where(_TEXTS.c.dataset_id == dataset_id, batch))
            yield
        session.execute(delete(_PROGRESS).where(_PROGRESS.c.dataset_id == dataset_id))
        yield


def _given(dataset: Dataset, entries: list[tuple[int, str]]) -> dict[str, object]:
    return {"dataset": dataset.id, "positions": [at for at, _ in entries], "words": [words for _, words in entries]}
