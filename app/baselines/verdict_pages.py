from typing import Literal

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.baselines.predictions import default_baseline
from app.baselines.service import find_baseline, listed_baselines
from app.baselines.verdicts import Side, judge_run, list_cases
from app.db.tables.baselines import Baseline
from app.db.tables.runs import Run
from app.kit.access import Viewer, page_router
from app.kit.lookup import Db, Id
from app.kit.paging import Paged
from app.kit.render import render
from app.runs.lookup import PathRun
from app.runs.models import is_demo
from jevboard.errors import InputError
from jevboard.evals.intervals import wilson

router = page_router()

_OFFERED = 12


@router.get("/runs/{run_id}/verdict")
def verdict(
    request: Request,
    _: Viewer,
    session: Db,
    run: PathRun,
    window: Paged,
    baseline_id: Id | None = None,
    against: Literal["common"] | None = None,
    jev: Side | None = None,
    baseline: Side | None = None,
    question: str | None = None,
) -> Response:
    chosen = None if against else _chosen(session, run, baseline_id)
    offered = list(session.scalars(listed_baselines(run.project_id).limit(_OFFERED)))
    judged = cases = problem = None
    if run.status == "done":
        try:
            judged = judge_run(session, run, chosen)
        except InputError as error:
            problem = error.detail
        else:
            cases = list_cases(session, judged, window, jev=jev, baseline=baseline, question=question)
    return render(
        request,
        "baselines/verdict.html",
        run=run,
        demo=is_demo(run.model),
        chosen=chosen,
        offered=offered if chosen is None or chosen in offered else [*offered, chosen],
        judged=judged,
        problem=problem,
        cases=cases,
        wilson=wilson,
        window=window,
        filters={"jev": jev, "baseline": baseline, "question": question},
    )


@router.get("/runs/{run_id}/verdict/summary")
def summary(request: Request, _: Viewer, session: Db, run: PathRun, baseline_id: Id | None = None) -> Response:
    judged = problem = None
    if run.status == "done":
        chosen = _chosen(session, run, baseline_id)
        try:
            judged = judge_run(session, run, chosen)
        except InputError as error:
            problem = error.detail
    return render(request, "baselines/summary.html", run=run, demo=is_demo(run.model), judged=judged, problem=problem)


def _chosen(session: Session, run: Run, baseline_id: int | None) -> Baseline | None:
    if baseline_id is not None:
        return find_baseline(session, baseline_id, run.project_id)
    return default_baseline(session, run)
