from typing import Annotated, Any

from fastapi import Query, Request, Response

from app.core.db.tables.runs import Run
from app.core.kit.access import Viewer, page_router
from app.core.kit.lists import lists_typed
from app.core.kit.lookup import Db, project_of
from app.core.kit.numbers import share
from app.core.kit.render import redirect, render
from app.publishing.gates.goal_form import (
    COST,
    aim_of,
    answer_in_words,
    fields_of,
    focus_fields,
    focus_from,
    goal_from,
    has_goal,
    prefixed,
)
from app.publishing.gates.goals import fitted, with_listed
from app.publishing.gates.views import Place, act, details_of, overview_of
from app.publishing.revisions.channels import live_revision
from app.publishing.revisions.service import starting_goal
from app.runs.asking.lookup import PathRun
from jevboard.errors import InputError
from jevboard.evals.contract import lists_in
from jevboard.evals.escalating import offered

router = page_router()


@router.get("/runs/{run_id}/gates")
def gates_page(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    """Show a goal's gates. `then` names a button's action, which is first taken on what the other fields give."""
    asked = request.query_params
    focus, mistakes = focus_from(asked)
    kept = focus_fields(focus.model_copy(update={"threshold": None}))
    try:
        goal, inherited = (goal_from(asked), None) if has_goal(asked) else starting_goal(session, run)
        if more := asked.get("also_escalate"):
            live = live_revision(session, project_of(session, run))
            lists = offered(run.questions, lists_in(live.document)) if live else {}
            goal = with_listed(goal, lists, lists_typed(more), run.id)
        place = Place(run, fitted(goal, run.questions), focus)
        if place.gate.by:  # no one threshold stands for its groups
            place = place.under(place.goal)
        if moved := asked.get("move_target"):
            place = place.aiming_at(share(moved, "The accuracy"), goal.certify)
        if (action := asked.get("then")) and not mistakes:
            place = act(session, place, action)
            if action == "publish":
                return redirect(f"/runs/{run.id}/publish", **fields_of(place.goal))
        if not mistakes and (more or moved or action or "aim" in asked or "" in asked.values()):
            # A form sends every field. The address that people copy has only those that matter.
            return redirect(f"/runs/{run.id}/gates", **place.fields())
        form = fields_of(place.goal)
        shown = overview_of(session, place) | {"inherited": inherited, "kept": kept, "mistakes": mistakes}
        error = InputError(" ".join(mistakes.values())) if mistakes else None
        return _page(request, run, form, error, **shown)
    except InputError as error:
        form = dict(asked) if has_goal(asked) else fields_of(starting_goal(session, run)[0])
        kept.pop("slice", None)  # it may be the mistake, and this page has no control to change it
        kept = {name: text for name, text in kept.items() if not name.startswith(COST)}  # and so may these
        return _page(request, run, form, error, inherited=None, kept=kept)


def _page(request: Request, run: Run, form: dict[str, str], error: InputError | None, **shown: Any) -> Response:
    helpers = {"prefixed": prefixed, "answer_in_words": answer_in_words}
    return render(
        request, "publishing/gates/gates.html", error, run=run, aim=aim_of(form), form=form, **helpers | shown
    )


@router.get("/runs/{run_id}/gates/details")
def gate_details(
    request: Request,
    _: Viewer,
    session: Db,
    run: PathRun,
    recommended: Annotated[float | None, Query(ge=0, le=1)] = None,
) -> Response:
    """Render the parts of the page that follow the gate's slider."""
    place = Place(run, goal_from(request.query_params), focus_from(request.query_params)[0])
    context = details_of(session, place, [] if recommended is None else [recommended])
    response = render(request, "publishing/gates/moved.html", run=run, recommended=recommended, mistakes={}, **context)
    response.headers["HX-Replace-Url"] = place.link()
    return response
