from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import UploadFile

from app.db.tables.runs import Run
from app.gates.goal_form import fields_of, goal_from, has_goal
from app.gates.service import draft_of, without_relabels
from app.kit.access import Editor, Viewer, page_router
from app.kit.inputs import Typed, parse
from app.kit.lookup import Db, PathProject, project_of
from app.kit.paging import Paged, Window
from app.kit.render import redirect, render
from app.projects.service import Slug
from app.runs.lookup import PathRun
from app.thresholds import moves, views
from app.thresholds.channels import PRODUCTION, channels_of, find_revision
from app.thresholds.schemas import MAX_IMPORT_BYTES, Destination, Pointer
from app.thresholds.service import import_file, preview_draft, publish, starting_goal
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


@router.get("/runs/{run_id}/publish")
def publish_page(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    return _page(request, session, run, request.query_params)


@router.post("/runs/{run_id}/publish")
def publish_form(request: Request, actor: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    try:
        goal, to = _goal(session, run, form), parse(Destination, form)
        accepted = [str(hazard) for hazard in form.getlist("hazard")] if to.force else []
        revision = publish(session, actor, run, goal, channel=to.channel, note=to.note, accepted=accepted)
    except InputError as error:
        session.rollback()
        return _page(request, session, run, form, error)
    notice = f"Published as revision {revision.number}, on {to.channel}."
    return redirect(f"/projects/{project_of(session, run).slug}/thresholds", notice)


def _goal(session: Session, run: Run, fields: Mapping[str, Any]) -> Goal:
    return goal_from(fields) if has_goal(fields) else starting_goal(session, run)[0]


def _page(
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
        "text": thresholds_bytes(preview.document).decode(),
        "names": views.channel_names(channels_of(session, project_of(session, run)), channel),
        "relabels": relabels,
        "unrelabeled": {gate.name: gate for gate in unrelabeled},
    }
    return render(request, "thresholds/publish.html", error, **context)
