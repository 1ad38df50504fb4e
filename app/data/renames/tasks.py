"""The job that renames options. It stores nothing before its end, so one that is interrupted starts again."""

from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.jobs.turns import Work, handler
from app.core.kit.lookup import find
from app.data.renames.schemas import Renaming
from app.data.renames.service import rename_options


@handler(JobKind.OPTION_RENAME)
def rename(session: Session, work: Work) -> dict[str, Any]:
    params = work.job.params
    dataset = find(session, Dataset, params["dataset_id"], session.get_one(Project, work.job.project_id))
    return rename_options(
        session, work.actor, dataset, Renaming.model_validate(params["order"]), work.save
    ).model_dump()
