"""Moving what the sample project does into the past, so that its history has a shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.base import ProjectRecord, now
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import QueueItem


@contextmanager
def backdated(session: Session, project: Project, moment: datetime) -> Iterator[None]:
    """Date whatever happens to a project in this block as if the block had begun at `moment`.

    The server's own log of who did what keeps the real times.
    """
    began = now()
    yield
    kinds = [kind for kind in ProjectRecord.__subclasses__() if kind is not QueueItem]
    queries = [select(kind).where(kind.project_id == project.id) for kind in kinds]
    versions = select(DatasetVersion).join(Dataset).where(Dataset.project_id == project.id)
    for record in [*session.scalars(versions), *(found for query in queries for found in session.scalars(query))]:
        for name, value in list(vars(record).items()):
            if isinstance(value, datetime) and began <= value <= now():
                setattr(record, name, value - (began - moment))
