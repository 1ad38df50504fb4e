from typing import Annotated

from fastapi import Depends, Request

from app.core.db.tables.jobs import JobKind
from app.core.kit.errors import NotFound
from app.core.kit.lookup import Db, Id
from app.data.imports.lookup import StagedImport, staged_with_job


def _staged_merge(request: Request, session: Db, merge_id: Id) -> StagedImport:
    staged, job = found = staged_with_job(request, session, merge_id, JobKind.LABEL_MERGE)
    if (staged.dataset_id is None) if staged else (job and job.params["dry_run"]):
        raise NotFound("This file does not wait to be merged. Open the dataset, and choose Merge labels.")
    return found


PathMerge = Annotated[StagedImport, Depends(_staged_merge)]
