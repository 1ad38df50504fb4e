from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, Id, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.monitoring.checks import service
from app.monitoring.checks.lookup import PathCheck
from app.monitoring.checks.schemas import CheckOut, NewCheck

router = api_router("Checks")


@router.post("/projects/{slug}/checks", status_code=201)
def create_check(actor: Editor, session: Db, project: PathProject, new: NewCheck) -> CheckOut:
    """Apply a revision, as it is, to a finished run."""
    return CheckOut.model_validate(service.create_check(session, actor.name, project, new))


@router.get("/projects/{slug}/checks")
def list_checks(
    _: Viewer,
    session: Db,
    project: PathProject,
    window: Paged,
    run_id: Id | None = None,
    monitor_id: Id | None = None,
    revision: Id | None = None,
) -> Page[CheckOut]:
    """List a project's checks, newest first."""
    listed = service.listed_checks(project, run_id=run_id, monitor_id=monitor_id, revision=revision)
    return page_of(session, listed, window).map(CheckOut.model_validate)


@router.get("/checks/{check_id}")
def read_check(_: Viewer, check: PathCheck) -> CheckOut:
    """Read a check."""
    return CheckOut.model_validate(check)
