from typing import Annotated

from fastapi import Depends, Request

from app.core.db.tables.jobs import Job
from app.core.db.tables.projects import Project
from app.core.kit.errors import NotFound
from app.core.kit.lookup import Db, Id


def _job(request: Request, session: Db, job_id: Id) -> Job:
    """Find a job that the actor may see. The job that deletes a project belongs to no project."""
    job = session.get(Job, job_id)
    if job is None or not request.state.actor.enter(job.project_id):
        raise NotFound(f"There is no job {job_id}.")
    request.state.project = session.get(Project, job.project_id) if job.project_id else None
    return job


PathJob = Annotated[Job, Depends(_job)]
