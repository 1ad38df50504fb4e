"""Which rows of a dataset are sealed, and keeping them out of sight.

Until a seal is opened or lifted, nothing shows, sends or scores its rows. Whatever shows a dataset's rows passes them
through `shown_rows`. A run's rows are read through `outcomes_of` and `details_at`, which apply the rule themselves.
Work that keeps data whole, such as merging labels, renaming, erasing and backing up, goes on reaching every row.
"""

from collections.abc import Collection, Iterable
from itertools import islice

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.runs import Run
from app.core.db.tables.wordings import Seal, Try
from app.core.kit.errors import Conflict
from app.data.datasets.rows import PAGE_ROWS, StoredRow, find_row, read_range, states_of
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.wordings import sealed

SEALED_TEXT = "[sealed]"  # stands for the state where a sealed row has to be listed
_UNANSWERED = select(Run.id).where(Run.id == Try.run_id, Run.rows_done == Run.rows_rejected).exists()
_OPENED = select(Try.id).where(Try.seal_id == Seal.id, Try.opening, ~_UNANSWERED).exists()
UNOPENED_SEALS = KeyedQuery(select(Seal).where(Seal.lifted_at.is_(None), ~_OPENED), Seal.dataset_id)


def seal_of(session: Session, dataset_id: int | None) -> Seal | None:
    """Find the seal in force, opened or not. Wordings are never tried on its rows."""
    return session.scalar(select(Seal).where(Seal.dataset_id == dataset_id, Seal.lifted_at.is_(None)))


def unopened_seals(session: Session, dataset_ids: Collection[int]) -> dict[int | None, Seal]:
    """Find the seals whose rows are out of sight, by dataset.

    An opening counts from its first answer, as it does among the tries. Otherwise one could open the seal, read the
    rows and cancel the run, leaving no record.
    """
    found = UNOPENED_SEALS.rows_of_each(session, [(dataset_id,) for dataset_id in dataset_ids])
    return {seal.dataset_id: seal for rows in found.values() for (seal,) in rows}


def unopened_seal_of(session: Session, dataset_id: int | None) -> Seal | None:
    return None if dataset_id is None else unopened_seals(session, [dataset_id]).get(dataset_id)


def seals_hiding(session: Session, runs: Collection[Run]) -> dict[int, Seal]:
    """Find, by run id, the unopened seals that hide some of a run's rows, because the run was made before them."""
    seals = unopened_seals(session, {run.dataset_id for run in runs if run.dataset_id})
    return {run.id: seal for run in runs if (seal := seals.get(run.dataset_id)) and seal.id != run.seal_id}


def seal_hiding(session: Session, run: Run) -> Seal | None:
    return seals_hiding(session, [run]).get(run.id)


def sealed_positions(session: Session, version: DatasetVersion, seal: Seal | None) -> list[int]:
    if seal is None:
        return []
    chosen = sealed(states_of(session, version), seal.share, seal.salt)
    chosen[version.holes] = False
    positions: list[int] = np.flatnonzero(chosen).tolist()
    return positions


def hidden_positions(session: Session, version: DatasetVersion) -> list[int]:
    """List the positions of the rows that are out of sight, in order."""
    return sealed_positions(session, version, unopened_seal_of(session, version.dataset_id))


def outcomes_without(seal: Seal | None, outcomes: Outcomes) -> Outcomes:
    return outcomes.take(~sealed(outcomes.state, seal.share, seal.salt)) if seal else outcomes


def rows_without(seal: Seal | None, rows: Iterable[StoredRow]) -> list[StoredRow]:
    rows = list(rows)
    if seal is None:
        return rows
    states = np.array([int(row.state_hash, 16) for row in rows], np.uint64)
    return [row for row, hidden in zip(rows, sealed(states, seal.share, seal.salt), strict=True) if not hidden]


def shown_rows(session: Session, version: DatasetVersion, rows: Iterable[StoredRow]) -> list[StoredRow]:
    """Keep those of a version's rows that may be shown."""
    return rows_without(unopened_seal_of(session, version.dataset_id), rows)


def first_shown_rows(session: Session, version: DatasetVersion, most: int) -> list[StoredRow]:
    seal, step = unopened_seal_of(session, version.dataset_id), min(4 * most, PAGE_ROWS)
    pages = (read_range(session, version, start, start + step) for start in range(0, version.stop, step))
    return list(islice((row for page in pages for row in rows_without(seal, page)), most))


def find_shown_row(session: Session, version: DatasetVersion, position: int) -> StoredRow:
    """Find a row that a person wants to read, correct or remove."""
    row = find_row(session, version, position)
    if not shown_rows(session, version, [row]):
        raise sealed_row(position)
    return row


def sealed_row(position: int) -> Conflict:
    return Conflict(f"Row {position + 1:,} is sealed. It stays out of sight until the seal is opened or lifted.")
