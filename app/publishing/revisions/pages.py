from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import UploadFile

from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import PRODUCTION, Revision
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Paged, Window
from app.core.kit.render import redirect, render
from app.projects.service import Slug
from app.publishing.gates.goal_form import fields_of, goal_from, has_goal
from app.publishing.gates.service import draft_of, without_relabels
from app.publishing.revisions import moves, pauses, views
from app.publishing.revisions.channels import channels_of, fetches_around, find_channel, find_revision
from app.publishing.revisions.schemas import MAX_IMPORT_BYTES, Destination, NewPause, Pointer, Resumption
from app.publishing.revisions.service import import_file, preview_draft, publish, starting_goal, twins_of
from app.runs.asking.lookup import PathRun
from app.runs.asking.tries import tries_of
from jevboard.errors import InputError
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import gates_in
from jevboard.evals.goals import Goal
from jevboard.formats.thresholds import thresholds_bytes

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
    return render(
        request, "publishing/revisions/channels.html", **views.overview(session, project, window, history, use)
    )


@router.post("/projects/{slug}/thresholds", max_body_size=MAX_IMPORT_BYTES)
def import_form(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        seen = text_of(form, "serving." + (text_of(form, "channel") or PRODUCTION)) or None
        to, file = parse(Destination, form, replaces=seen, reuse=True), form.get("file")
        if not isinstance(file, UploadFile) or not file.filename:
            raise InputError("Choose the thresholds.json to import.")
        revision, made = import_file(session, actor, project, file.file.read(), to, careful=True)
    except InputError as error:
        return render_refusal(request, session, project, error, importing=True)
    return _served(project, "Imported", revision, made, to.channel)


@router.get("/projects/{slug}/thresholds/{number}")
def revision_page(request: Request, _: Viewer, session: Db, project: PathProject, number: int) -> Response:
    revision = find_revision(session, project, number)
    return render(request, "publishing/revisions/revision.html", **views.one_revision(session, project, revision))


@router.post("/projects/{slug}/channels/{name}")
def move_form(request: Request, actor: Editor, session: Db, project: PathProject, name: Slug, form: Typed) -> Response:
    to = parse(Pointer, form)
    try:
        moves.point(session, actor, project, name, to.revision, to.replaces)
    except Conflict as error:
        return render_refusal(request, session, project, error)
    return redirect(f"/projects/{project.slug}/thresholds", f"{name} now serves revision {to.revision}.")


@router.get("/runs/{run_id}/publish")
def publish_page(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    return _publishing(request, session, run, request.query_params)


@router.post("/runs/{run_id}/publish")
def publish_form(request: Request, actor: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    try:
        goal, to = _goal(session, run, form), parse(Destination, form, reuse=True)
        accepted = [str(risk) for risk in form.getlist("hazard")] if to.force else []
        revision, made = publish(session, actor, run, goal, to, accepted)
    except InputError as error:
        session.rollback()
        return _publishing(request, session, run, form, error)
    return _served(project_of(session, run), "Published", revision, made, to.channel)


@router.get("/projects/{slug}/channels/{name}/pause")
def pause_page(request: Request, _: Viewer, session: Db, project: PathProject, name: str) -> Response:
    return _pausing(request, session, project, name)


@router.post("/projects/{slug}/channels/{name}/pause")
def pause_form(request: Request, actor: Editor, session: Db, project: PathProject, name: str, form: Typed) -> Response:
    try:
        pauses.pause(session, actor, project, name, parse(NewPause, form).note)
    except InputError as error:
        return _pausing(request, session, project, name, error)
    return redirect(f"/projects/{project.slug}/channels/{name}/pause")


@router.post("/projects/{slug}/channels/{name}/resume")
def resume_form(request: Request, actor: Editor, session: Db, project: PathProject, name: str, form: Typed) -> Response:
    try:
        channel = pauses.resume(session, actor, project, name, parse(Resumption, form))
    except InputError as error:
        return _pausing(request, session, project, name, error)
    notice = f"{name} is resumed. Its clients apply revision {channel.revision.number} from their next refresh."
    return redirect(f"/projects/{project.slug}/production", notice, channel=name)


def _pausing(
    request: Request, session: Session, project: Project, name: str, error: InputError | None = None
) -> Response:
    channel = find_channel(session, project, name)
    fetches = fetches_around(session, channel, channel.pause.created_at) if channel.pause else []
    return render(request, "publishing/revisions/pause.html", error, channel=channel, fetches=fetches)


def _served(project: Project, done: str, revision: Revision, made: bool, channel: str) -> Response:
    notice = f"{done} as revision {revision.number}, on {channel}."
    if not made:
        notice = f"{channel} serves revision {revision.number}, which is this same file, so no new revision was made."
    return redirect(f"/projects/{project.slug}/thresholds", notice)


def render_refusal(
    request: Request, session: Session, project: Project, error: InputError, importing: bool = False
) -> Response:
    """Show the channels as they are now, under the reason that a change was refused."""
    shown = views.overview(session, project, Window(), "revisions", PRODUCTION)
    return render(request, "publishing/revisions/channels.html", error, importing=importing, **shown)


def _goal(session: Session, run: Run, fields: Mapping[str, Any]) -> Goal:
    return goal_from(fields) if has_goal(fields) else starting_goal(session, run)[0]


def _publishing(
    request: Request, session: Session, run: Run, fields: Mapping[str, Any], error: InputError | None = None
) -> Response:
    draft = draft_of(session, run, _goal(session, run, fields))
    try:
        channel = parse(Destination, {"channel": fields.get("channel")}).channel
    except InputError as misnamed:
        channel, error = PRODUCTION, misnamed
    preview = preview_draft(session, draft, channel)
    relabels, unrelabeled = without_relabels(session, draft)
    context = views.SHARED | {
        "section": "runs",
        "run": run,
        "draft": draft,
        "goal_fields": fields_of(draft.goal),
        "preview": preview,
        "file_gates": gates_in(preview.document),
        "leading": [gate.name for gate in leading_gates(preview.document)],
        "already": channel in twins_of(session, run, preview.document),
        "text": thresholds_bytes(preview.document).decode(),
        "names": views.channel_names(channels_of(session, project_of(session, run)), channel),
        "tries": tries_of(session, run),
        "relabels": relabels,
        "unrelabeled": {gate.name: gate for gate in unrelabeled},
    }
    return render(request, "publishing/revisions/publish.html", error, **context)
