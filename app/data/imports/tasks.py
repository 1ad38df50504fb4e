"""The jobs that import rows, merge labels and rename options."""

from typing import Any

from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset, Row, StagedFile, Upload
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
from app.data.questions.service import chosen_question_set


def _discard_rows(session: Session, work: Work) -> None:
    if upload_id := work.job.cursor.get("upload"):
        delete_in_batches(work, Row.number, Row.upload_id == upload_id)
        session.execute(delete(Upload).where(Upload.id == upload_id))


@handler(JobKind.DATASET_IMPORT, _discard_rows)
def import_file(session: Session, work: Work) -> dict[str, Any]:
    order = service.ImportOrder.model_validate(work.job.params)
    project = session.get_one(Project, work.job.project_id)
    dataset = None if order.dataset_id is None else find(session, Dataset, order.dataset_id, project)
    question_set = chosen_question_set(session, project, order.question_set_id)
    with staging.open_file(work.file) as file:
        incoming = service.Incoming(file, order.filename, question_set, order.mapping, order.add_options)
        version = service.import_rows(session, work.actor, project, incoming, order.name, dataset, work)
    if order.wording is not None:
        service.draft(session, work.actor, project, version, order)
    if work.job.subject_id is not None:
        staging.forget(session, StagedFile.id == work.job.subject_id)
    return {"dataset_id": version.dataset_id, "version": version.number}


@registry.reconciler
def expire_staged_files() -> list[registry.Turn]:
    with transaction() as session:
        staging.expire(session)
    return []


@handler(JobKind.LABEL_MERGE)
def merge_file(session: Session, work: Work) -> dict[str, Any]:
    order = MergeOrder.model_validate(work.job.params)
    dataset = find(session, Dataset, order.dataset_id, session.get_one(Project, work.job.project_id))
    with staging.open_file(work.file) as file:
        out = merge_labels(session, work.actor, dataset, file, order, work.save)
    if work.job.subject_id is not None and not order.dry_run:
        staging.forget(session, StagedFile.id == work.job.subject_id)
    return out.model_dump()


@handler(JobKind.OPTION_RENAME)
def rename(session: Session, work: Work) -> dict[str, Any]:
    params = work.job.params
    dataset = find(session, Dataset, params["dataset_id"], session.get_one(Project, work.job.project_id))
    return rename_options(
        session, work.actor, dataset, Renaming.model_validate(params["order"]), work.save
    ).model_dump()
