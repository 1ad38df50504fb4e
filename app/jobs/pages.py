from fastapi import Request, Response

from app.jobs import service
from app.jobs.lookup import PathJob
from app.kit.access import Viewer, page_router
from app.kit.lookup import Db, PathProject
from app.kit.paging import Paged, page_of
from app.kit.render import render

router = page_router()


@router.get("/projects/{slug}/jobs")
def jobs_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    return render(request, "jobs/list.html", jobs=page_of(session, service.listed(project.id), window), window=window)


@router.get("/jobs/{job_id}")
def job_page(request: Request, _: Viewer, job: PathJob) -> Response:
    return render(request, "jobs/job.html", job=job, failure=service.failure_of(job))
