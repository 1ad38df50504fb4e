from fastapi import Request, Response

from app.core.jobs import service
from app.core.jobs.lookup import PathJob
from app.core.kit.access import Viewer, page_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import render

router = page_router()


@router.get("/projects/{slug}/jobs")
def jobs_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    return render(
        request, "core/jobs/list.html", jobs=page_of(session, service.listed(project.id), window), window=window
    )


@router.get("/jobs/{job_id}")
def job_page(request: Request, _: Viewer, job: PathJob) -> Response:
    return render(request, "core/jobs/job.html", job=job, failure=service.failure_of(job))
