from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Job
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import ServerEditor, api_router
from app.core.kit.lookup import Db, find_project
from app.core.kit.responses import AsciiJson, verbatim
from app.housekeeping.sample.service import start_sample
from app.projects.api import ProjectOut

router = api_router("Projects")


@router.post("/sample", status_code=201, response_model=ProjectOut)
def add_sample_project(actor: ServerEditor, session: Db) -> WhenDone:
    """Add the sample project, unless it is there already: synthetic tickets, answered by the demo model."""

    def added(session: Session, job: Job) -> AsciiJson:
        return verbatim(ProjectOut.model_validate(find_project(session, job.result["slug"], actor)), 201)

    return WhenDone(start_sample(session, actor), added)
