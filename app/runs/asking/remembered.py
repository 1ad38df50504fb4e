"""Remembering figures of finished runs, for pages that show many runs at once.

A finished run never changes, and a corrected label makes another run. But seals and erasures change which of its rows
count, so a figure is remembered under its project's stamp, which changes whenever they do. Each process has its own
memory, and nothing is stored.
"""

import hashlib
from collections.abc import Callable, Collection, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.erasures import Erasure
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.db.tables.wordings import Seal, Try

T = TypeVar("T")

_MOST_REMEMBERED = 4096
_OPENINGS = select(Try.project_id, Try.id, Run.rows_done == Run.rows_rejected).where(Try.opening)
_WHICH_ROWS_COUNT: list[Select[*tuple[Any, ...]]] = [
    select(Project.id, Project.created_at),
    select(Dataset.project_id, Dataset.id, Dataset.acted_only, Dataset.erased),
    select(Seal.project_id, Seal.id, Seal.lifted_at),
    _OPENINGS.outerjoin(Run, Run.id == Try.run_id),
    select(Erasure.project_id, Erasure.id, Erasure.finished_at),
]


def stamps_of(session: Session, project_ids: Collection[int], *more: Select[*tuple[Any, ...]]) -> dict[int, bytes]:
    """Give each project a digest of all that decides which of its runs' rows count. Take it before the figures.

    `more` selects whatever else a figure depends on, with the project's id first and a column to order by second.
    """
    digests = {project_id: hashlib.sha256() for project_id in project_ids}
    for place, query in enumerate([*_WHICH_ROWS_COUNT, *more]):
        project, second, *_ = query.selected_columns
        for row in session.execute(query.where(project.in_(project_ids)).order_by(second)):
            digests[row[0]].update(repr((place, *row)).encode())
    return {project_id: digest.digest() for project_id, digest in digests.items()}


def remembered(key: Hashable, work_out: Callable[[], T]) -> T:
    """Return what was worked out under this key, or work it out. Requests share the result, so none may change it."""
    slot: list[T] = _slot(key)
    if not slot:
        slot.append(work_out())
    return slot[0]


def is_remembered(key: Hashable) -> bool:
    return bool(_slot(key))


@lru_cache(_MOST_REMEMBERED)
def _slot(key: Hashable) -> list[Any]:
    return []
