"""The jobs that import rows, merge labels and rename options."""

from typing import Any, BinaryIO

from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset, Row, Upload
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import registry
from app.core.jobs.batches import delete_in_batches
from app.core.jobs.turns import Work, handler
from app.core.kit.lookup import find
from app.data.imports import service, staging
from app.data.imports.merging import MergeOrder, merge_labels
from app.data.imports.renaming import rename_options
from app.data.imports.schemas import Renaming


def _discard_rows(session: Session, work: Work) -> None:
    if upload_id := work.job.cursor.get("upload"):
        delete_in_batches(work, Row.number, Row.upload_id == upload_id)
        session.execute(delete(Upload).where(Upload.id == upload_id))


@handler(JobKind.DATASET_IMPORT, _discard_rows)
@staging.with_file
def import_file(session: Session, work: Work, file: BinaryIO) -> dict[str, Any]:
    order = service.ImportOrder.model_validate(work.job.params)
    project = session.get_one(Project, work.job.project_id)
    version = service.import_rows(session, work.actor, project, file, order, work)
    return {"dataset_id": version.dataset_id, "version": version.number}


@handler(JobKind.LABEL_MERGE)
@staging.with_file
def merge_file(session: Session, work: Work, file: BinaryIO) -> dict[str, Any]:
    """Merge a file. Nothing is stored before the end, so an interrupted merge starts again."""
    order = MergeOrder.model_validate(work.job.params)
    return merge_labels(session, work.actor, _dataset_of(session, work), file, order, work.save).model_dump()


@handler(JobKind.OPTION_RENAME)
def rename_labels(session: Session, work: Work) -> dict[str, Any]:
    """Rename options. Nothing is stored before the end, so an interrupted rename starts again."""
    order = Renaming.model_validate(work.job.params["order"])
    return rename_options(session, work.actor, _dataset_of(session, work), order, work.save).model_dump()


def _dataset_of(session: Session, work: Work) -> Dataset:
    return find(session, Dataset, work.job.params["dataset_id"], session.get_one(Project, work.job.project_id))


@registry.reconciler
def expire_staged_files() -> list[registry.Turn]:
    with transaction() as session:
        staging.expire(session)
    return []
