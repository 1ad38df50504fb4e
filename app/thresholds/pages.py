from fastapi import Request, Response
from starlette.datastructures import UploadFile

from app.kit.access import Editor, Viewer, page_router
from app.kit.inputs import Typed, parse
from app.kit.lookup import Db, PathProject
from app.kit.paging import Paged, Window
from app.kit.render import redirect, render
from app.projects.service import Slug
from app.thresholds import moves, views
from app.thresholds.channels import PRODUCTION, find_revision
from app.thresholds.publishing import import_file
from app.thresholds.shapes import MAX_IMPORT_BYTES, Destination, Pointer
from jevboard.errors import InputError

router = page_router()


@router.get("/projects/{slug}/thresholds")
def thresholds_page(
    request: Request,
    _: Viewer,
    session: Db,
    project: PathProject,
    window: Paged,
    history: views.History = "revisions",
    use: str = PRODUCTION,
) -> Response:
    return render(request, "thresholds/channels.html", **views.overview(session, project, window, history, use))


@router.post("/projects/{slug}/thresholds", max_body_size=MAX_IMPORT_BYTES)
def import_form(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        to, file = parse(Destination, form), form.get("file")
        if not isinstance(file, UploadFile) or not file.filename:
            raise InputError("Choose the thresholds.json to import.")
        made = import_file(session, actor, project, file.file.read(), channel=to.channel, note=to.note, force=to.force)
    except InputError as error:
        shown = views.overview(session, project, Window(), "revisions", PRODUCTION)
        return render(request, "thresholds/channels.html", error, **shown)
    return redirect(f"/projects/{project.slug}/thresholds", f"Imported as revision {made.number}, on {to.channel}.")


@router.get("/projects/{slug}/thresholds/{number}")
def revision_page(request: Request, _: Viewer, session: Db, project: PathProject, number: int) -> Response:
    revision = find_revision(session, project, number)
    return render(request, "thresholds/revision.html", **views.one_revision(session, project, revision))


@router.post("/projects/{slug}/channels/{name}")
def move_form(actor: Editor, session: Db, project: PathProject, name: Slug, form: Typed) -> Response:
    channel, _ = moves.point(session, actor, project, name, parse(Pointer, form).revision)
    return redirect(f"/projects/{project.slug}/thresholds", f"{name} now serves revision {channel.revision.number}.")


@router.post("/projects/{slug}/channels/{name}/remove")
def remove_form(actor: Editor, session: Db, project: PathProject, name: str) -> Response:
    moves.remove_channel(session, actor, project, name)
    return redirect(f"/projects/{project.slug}/thresholds", f"Removed the channel {name}.")
