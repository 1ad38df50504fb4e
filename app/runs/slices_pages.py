from typing import Any

from fastapi import Request, Response

from app.kit.access import Viewer, page_router
from app.kit.lookup import Db
from app.kit.paging import Page, Paged
from app.kit.render import render
from app.kit.urls import url
from app.runs import charts
from app.runs.categories import categories
from app.runs.columns import outcomes_of, slicing_of
from app.runs.lookup import PathRun
from jevboard.evals.intervals import Share
from jevboard.evals.slices import slice_question

router = page_router()

_CHARTED_SLICES = 15
_JUDGED_ROWS = 10  # in a slice of one row, every miss would look like a finding


@router.get("/runs/{run_id}/slices")
def slices_page(
    request: Request, _: Viewer, session: Db, run: PathRun, window: Paged, question: str = "", by: str = ""
) -> Response:
    outcomes = outcomes_of(session, run)
    name = question if question in outcomes.gate_names else next(iter(outcomes.columns))
    by = by or next((spec for spec, _ in categories(session, run, outcomes)), "length")
    slices = slice_question(outcomes, name, slicing_of(session, run, outcomes, by))
    overall = Share.of(sum(one.correct for one in slices), sum(one.n for one in slices))

    def link(value: str, **more: Any) -> str:
        return url(f"/runs/{run.id}/rows", question=name, slice=by, slice_value=value, **more)

    judged = [one for one in slices if one.n >= _JUDGED_ROWS]
    charted = judged[:_CHARTED_SLICES]
    return render(
        request,
        "runs/slices.html",
        run=run,
        names=outcomes.gate_names,
        name=name,
        by=by,
        overall=overall,
        weak=sorted((one for one in judged if one.accuracy_range[1] < (overall.value or 0)), key=lambda s: s.accuracy),
        page=Page(slices[window.offset : window.offset + window.limit], len(slices)),
        window=window,
        link=link,
        charted=len(charted),
        judged_rows=_JUDGED_ROWS,
        figure=charts.slices(charted, overall.value or 0, lambda one: link(one.slice, outcome="scored")),
    )
