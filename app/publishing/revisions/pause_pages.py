from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Typed, parse
from app.core.kit.lookup import Db, PathProject
from app.core.kit.render import redirect, render
from app.publishing.revisions import pauses
from app.publishing.revisions.channels import fetches_around, find_channel
from app.publishing.revisions.schemas import NewPause, Resumption
from jevboard.errors import InputError

router = page_router()


@router.get("/projects/{slug}/channels/{name}/pause")
def pause_page(request: Request, _: Viewer, session: Db, project: PathProject, name: str) -> Response:
    return _page(request, session, project, name)


@router.post("/projects/{slug}/channels/{name}/pause")
def pause_form(request: Request, actor: Editor, session: Db, project: PathProject, name: str, form: Typed) -> Response:
    try:
        pauses.pause(session, actor, project, name, parse(NewPause, form).note)
    except InputError as error:
        return _page(request, session, project, name, error)
    return redirect(f"/projects/{project.slug}/channels/{name}/pause")


@router.post("/projects/{slug}/channels/{name}/resume")
def resume_form(request: Request, actor: Editor, session: Db, project: PathProject, name: str, form: Typed) -> Response:
    try:
        channel = pauses.resume(session, actor, project, name, **parse(Resumption, form).model_dump())
    except InputError as error:
        return _page(request, session, project, name, error)
    notice = f"{name} is resumed. Its clients apply revision {channel.revision.number} from their next refresh."
    return redirect(f"/projects/{project.slug}/production", notice, channel=name)


def _page(request: Request, session: Session, project: Project, name: str, error: InputError | None = None) -> Response:
    channel = find_channel(session, project, name)
    fetches = fetches_around(session, channel, channel.pause.created_at) if channel.pause else []
    return render(request, "publishing/revisions/pause.html", error, channel=channel, fetches=fetches)
