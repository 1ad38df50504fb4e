from datetime import datetime

from app.core.kit.access import ServerEditor, Viewer, api_router
from app.core.kit.inputs import Shown
from app.core.kit.lookup import Db, PathProject, visible_projects
from app.core.kit.paging import Page, Paged, page_of
from app.projects import service

router = api_router("Projects")


class ProjectOut(Shown):
    id: int
    slug: str
    name: str
    created_at: datetime


@router.post("/projects", status_code=201)
def create_project(_: ServerEditor, session: Db, new: service.NewProject) -> ProjectOut:
    """Create a project."""
    return ProjectOut.model_validate(service.create_project(session, new))


@router.get("/projects")
def list_projects(actor: Viewer, session: Db, window: Paged) -> Page[ProjectOut]:
    """List the projects that the caller can see."""
    return page_of(session, visible_projects(actor), window).map(ProjectOut.model_validate)


@router.get("/projects/{slug}")
def read_project(_: Viewer, project: PathProject) -> ProjectOut:
    """Read a project."""
    return ProjectOut.model_validate(project)
