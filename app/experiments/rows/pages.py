from typing import Annotated, Any

from fastapi import Query, Request, Response

from app.core.db.tables.baselines import Baseline
from app.core.db.tables.runs import Run
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Typed, parse
from app.core.kit.lookup import Db, Id, find
from app.core.kit.paging import Page, Window
from app.core.kit.render import redirect, render
from app.experiments.baselines.choosing import default_baseline
from app.experiments.baselines.predictions import guesser
from app.runs.asking.columns import outcomes_of, slicing_of
from app.runs.asking.lookup import PathRun
from app.runs.reports.relabels import relabels_of
from app.runs.rescoring.schemas import Relabel
from app.runs.rescoring.service import relabel
from app.runs.rows import misses
from app.runs.rows.schemas import MissReading, RowQuery
from app.runs.rows.selection import select_rows
from app.runs.rows.views import row_views
from jevboard.errors import InputError
from jevboard.evals.slices import largest

router = page_router()

_OFFERED_SLICES = 100


class RowsView(RowQuery):
    row: Id | None = None
    offset: Id | None = None


@router.get("/runs/{run_id}/rows")
def rows_page(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    return _rows(request, session, run)


def _rows(request: Request, session: Db, run: Run, error: InputError | None = None) -> Response:
    outcomes = outcomes_of(session, run)
    try:
        view = parse(RowsView, request.query_params)
        if len(outcomes.columns) == 1:
            view.question = view.question or outcomes.gate_names[0]
        positions: list[int] = select_rows(session, run, outcomes, view).tolist()
    except InputError as refused:
        view, positions, error = RowsView(), [], error or refused
    baseline = (
        find(session, Baseline, view.baseline_id, run.project_id)
        if view.baseline_id
        else default_baseline(session, run)
    )
    place = positions.index(view.row) if view.row in positions else None
    size = Window.limit
    window = Window(size, view.offset or 0 if place is None else place // size * size)
    guess = guesser(session, run, baseline, outcomes)
    shown = row_views(session, run, positions[window.offset : window.offset + size], guess)
    opened = [one for one in shown if one.position == view.row]
    if view.row is not None and not opened:
        opened = row_views(session, run, [view.row], guess)
    slice_names = []
    if view.slice:
        slicing = slicing_of(session, run, outcomes, view.slice)
        slice_names = [slicing.names[code] for code in largest(slicing.codes, _OFFERED_SLICES)]
    context: dict[str, Any] = {
        "view": view,
        "filters": view.model_dump(exclude_defaults=True, exclude={"row", "offset"}),
        "outcomes": outcomes,
        "page": Page(shown, len(positions)),
        "window": window,
        "opened": opened[0] if opened else None,
        "previous": positions[place - 1] if place else None,
        "following": next(iter(positions[0 if place is None else place + 1 :][:1]), None),
        "baseline": baseline,
        "slice_names": slice_names,
        "relabels": relabels_of(session, run, outcomes),
    }
    return render(request, "experiments/rows/rows.html", error, run=run, **context)


@router.post("/runs/{run_id}/rows")
def change_row(
    request: Request, actor: Editor, session: Db, run: PathRun, form: Typed, row: Annotated[Id, Query()]
) -> Response:
    """Save a row's label or note. Both forms post to the page's own URL, so that its filters are kept."""
    try:
        if "reason" in form:
            run = relabel(session, actor, run, row, parse(Relabel, form))
            notice = "The label is saved in a new dataset version. This is the rescored run; no call was made."
        else:
            removed: dict[str, Any] = {"kind": None, "note": ""} if "remove" in form or not form.get("kind") else {}
            reading = parse(MissReading, form, **removed)
            misses.note_miss(session, actor, run, row, reading)
            notice = (
                "The note is saved. It stays with this row in every run." if reading.kind else "The note is removed."
            )
    except InputError as error:
        session.rollback()
        return _rows(request, session, run, error)
    kept: dict[str, Any] = {
        name: value for name, value in request.query_params.items() if name in RowsView.model_fields
    }
    return redirect(f"/runs/{run.id}/rows", notice, **kept)
