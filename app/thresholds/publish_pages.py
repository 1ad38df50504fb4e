from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.db.tables.runs import Run
from app.kit.access import Editor, Viewer, page_router
from app.kit.inputs import Typed, parse
from app.kit.lookup import Db, project_of
from app.kit.render import redirect, render
from app.runs.lookup import PathRun
from app.thresholds import views
from app.thresholds.channels import PRODUCTION, channels_of
from app.thresholds.drafts import draft_of, without_relabels
from app.thresholds.goal_form import fields_of, goal_from, has_goal, starting_goal
from app.thresholds.publishing import preview_draft, publish
from app.thresholds.shapes import Destination
from jevboard.errors import InputError
from jevboard.evals.contract import gates_in
from jevboard.evals.goals import Goal
from jevboard.formats.thresholds import thresholds_bytes

router = page_router()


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
        "text": thresholds_bytes(preview.document).decode(),
        "names": views.channel_names(channels_of(session, project_of(session, run)), channel),
        "relabels": relabels,
        "unrelabeled": {gate.name: gate for gate in unrelabeled},
    }
    return render(request, "thresholds/publish.html", error, **context)
