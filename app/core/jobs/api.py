from app.core.jobs import service
from app.core.jobs.lookup import PathJob
from app.core.jobs.schemas import JobOut
from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of

router = api_router("Jobs")


@router.get("/projects/{slug}/jobs")
def list_jobs(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[JobOut]:
    """List a project's imports, exports, rescores and deletions of the last seven days, newest first."""
    return page_of(session, service.listed(project.id), window).map(JobOut.model_validate)


@router.get("/jobs/{job_id}")
def read_job(_: Viewer, job: PathJob) -> JobOut:
    """Read a job's state and progress, and its result or error."""
    return JobOut.model_validate(job)
