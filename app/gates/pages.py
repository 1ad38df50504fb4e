from typing import Annotated

from fastapi import Query, Request, Response

from app.gates.goal_form import (
    AIMS,
    fields_of,
    focus_fields,
    focus_from,
    goal_from,
    has_goal,
    share,
)
from app.gates.views import Place, details_of, overview_of
from app.kit.access import Viewer, page_router
from app.kit.lookup import Db
from app.kit.render import redirect, render
from app.runs.lookup import PathRun
from app.thresholds.service import starting_goal
from jevboard.errors import InputError

router = page_router()


@router.get("/runs/{run_id}/gates")
def gates_page(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    asked = request.query_params
    kept: dict[str, str] = {}
    try:
        focus = focus_from(asked)
        kept = focus_fields(focus.model_copy(update={"threshold": None}))
        goal, inherited = (goal_from(asked), None) if has_goal(asked) else starting_goal(session, run)
        place = Place(run, goal, focus)
        if moved := asked.get("move_target"):
            place = place.aiming_at(share(moved, "The target"), goal.certify)
        if moved or "aim" in asked or "" in asked.values():
            # A form sends every field. The address that people copy has only those that matter.
            return redirect(f"/runs/{run.id}/gates", **place.fields())
        form = fields_of(goal)
        aim = next(aim for aim in AIMS if aim in form)
        shown = overview_of(session, place) | {"inherited": inherited, "kept": kept}
        return render(request, "gates/gates.html", None, run=run, aim=aim, form=form, **shown)
    except InputError as error:
        aim = next((aim for aim in AIMS if aim in asked), AIMS[0])
        form = {} if has_goal(asked) else fields_of(starting_goal(session, run)[0])
        kept.pop("slice", None)  # it may be the mistake, and this page has no control to change it
        return render(request, "gates/gates.html", error, run=run, aim=aim, form=form, inherited=None, kept=kept)


@router.get("/runs/{run_id}/gates/details")
def gate_details(
    request: Request,
    _: Viewer,
    session: Db,
    run: PathRun,
    recommended: Annotated[float | None, Query(ge=0, le=1)] = None,
) -> Response:
    """The parts of the page that follow the gate's slider."""
    place = Place(run, goal_from(request.query_params), focus_from(request.query_params))
    context = details_of(session, place, [] if recommended is None else [recommended])
    response = render(request, "gates/moved.html", run=run, recommended=recommended, **context)
    response.headers["HX-Replace-Url"] = place.link()
    return response
