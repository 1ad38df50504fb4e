"""Building the search index, in the time that other work leaves."""

import time
from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.jobs import WORKING, Job, JobKind
from app.core.db.tables.runs import UNFINISHED, Run
from app.core.jobs import registry, status
from app.core.jobs.service import failed_lately, record_failure
from app.core.kit import disk
from app.core.kit.errors import NotFound
from app.core.settings import settings
from app.data.datasets import index_sqlite, search
from app.data.datasets.rows import find_version

TASK = "search index"
FEWEST_ROWS = 500  # fewer are read in a few milliseconds
_TURN_SECONDS = 15
# Work that takes longer than this is waiting for Jev, or would keep the index from ever being built.
_GIVES_WAY_FOR = timedelta(minutes=5)


@registry.reconciler
def turns_due() -> list[registry.Turn]:
    stop = DatasetVersion.rows + DatasetVersion.removals
    latest = select(Dataset, stop).join(DatasetVersion).where(DatasetVersion.number == Dataset.version)
    large = latest.where(stop >= FEWEST_ROWS, Dataset.id.not_in(failed_lately(JobKind.SEARCH_INDEX)))
    with transaction() as session:
        if settings().sqlite_file:
            list(index_sqlite.drop_stale(session))
        if (settings().sqlite_file and not index_sqlite.available()) or _busy(session):
            return []
        return [
            registry.Turn(TASK, dataset.id, TASK)
            for dataset, rows in session.execute(large).all()
            if rows - search.index().indexed(session, dataset) >= FEWEST_ROWS
        ]


def give_up(dataset_id: int) -> None:
    with transaction() as session:
        if dataset := session.get(Dataset, dataset_id):
            title = f"Indexing dataset {dataset_id} for search"
            record_failure(session, JobKind.SEARCH_INDEX, dataset.project_id, dataset_id, title)


@registry.task(TASK, give_up)
def build(dataset_id: int) -> None:
    until = time.monotonic() + _TURN_SECONDS
    while time.monotonic() < until and not status.stopping.is_set():
        with transaction() as session:
            if _busy(session) or (dataset := session.get(Dataset, dataset_id)) is None:
                return
            try:
                more = search.extend(session, dataset, find_version(session, dataset).stop)
            except (InvalidRequestError, NotFound):  # it has just been deleted
                return
            if not more:
                session.commit()
                search.index().settle(session)
                return


def _busy(session: Session) -> bool:
    """Tell whether other work is going on, or the disk is short of the room that deleting may need."""
    if disk.free_bytes() < disk.LEAST_ROOM:
        return True
    lately = now() - _GIVES_WAY_FOR
    jobs = exists().where(Job.state.in_(WORKING), Job.created_at > lately)
    return bool(session.scalar(select(jobs | exists().where(Run.status.in_(UNFINISHED), Run.created_at > lately))))
