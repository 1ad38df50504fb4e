from app.db.tables.jobs import Job
from app.jobs import service
from app.jobs.schemas import JobOut
from app.kit.access import Viewer, api_router
from app.kit.errors import NotFound
from app.kit.lookup import Db, Id, PathProject
from app.kit.paging import Page, Paged, page_of

router = api_router("Jobs")


@router.get("/projects/{slug}/jobs")
def list_jobs(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[JobOut]:
    """List a project's imports, exports, rescores and deletions of the last seven days, newest first."""
    return page_of(session, service.listed(project.id), window).map(JobOut.model_validate)


@router.get("/jobs/{job_id}")
def read_job(actor: Viewer, session: Db, job_id: Id) -> JobOut:
    """Read a job's state and progress, and its result or error."""
    job = session.get(Job, job_id)
    if job is None or actor.project_id not in (None, job.project_id):
        raise NotFound(f"There is no job {job_id}.")
    return JobOut.model_validate(job)
