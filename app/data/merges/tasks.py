"""The job that merges a file. It stores nothing before its end, so one that is interrupted starts again."""

from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.jobs.turns import Work, handler
from app.core.kit.lookup import find
from app.data.imports import staging
from app.data.merges.service import MergeOrder, merge_labels


@handler(JobKind.LABEL_MERGE)
def merge_file(session: Session, work: Work) -> dict[str, Any]:
    order = MergeOrder.model_validate(work.job.params)
    dataset = find(session, Dataset, order.dataset_id, session.get_one(Project, work.job.project_id))
    with staging.open_file(work.file) as file:
        out = merge_labels(session, work.actor, dataset, file, order, work.save)
    if work.job.subject_id is not None and not order.dry_run:
        staging.forget(session, StagedFile.id == work.job.subject_id)
    return out.model_dump()
