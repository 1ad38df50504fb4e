from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import StagedFile
from app.core.db.tables.jobs import Job, JobKind, JobState
from app.core.jobs import service as jobs
from app.core.kit.errors import NotFound
from app.core.kit.lookup import Db, Id, find, project_of


class StagedImport(NamedTuple):
    """There is no job until Import is pressed, and no staged file once the job is done."""

    staged: StagedFile | None
    job: Job | None


def staged_with_job(request: Request, session: Session, upload_id: int, kind: JobKind) -> StagedImport:
    try:
        staged = find(session, StagedFile, upload_id, request.state.actor)
    except NotFound:
        job = jobs.latest(session, kind, upload_id)
        if job and job.state == JobState.DONE and request.state.actor.enter(job.project_id):
            return StagedImport(None, job)
        raise NotFound("No such file is waiting. If it was discarded or left for a day, upload it again.") from None
    request.state.project = project_of(session, staged)
    return StagedImport(staged, jobs.latest(session, kind, upload_id))


def _staged_import(request: Request, session: Db, upload_id: Id) -> StagedImport:
    return staged_with_job(request, session, upload_id, JobKind.DATASET_IMPORT)


PathImport = Annotated[StagedImport, Depends(_staged_import)]


def _staged_merge(request: Request, session: Db, merge_id: Id) -> StagedImport:
    staged, job = found = staged_with_job(request, session, merge_id, JobKind.LABEL_MERGE)
    if (staged.dataset_id is None) if staged else (job and job.params["dry_run"]):
        raise NotFound("This file does not wait to be merged. Open the dataset, and choose Merge labels.")
    return found


PathMerge = Annotated[StagedImport, Depends(_staged_merge)]
