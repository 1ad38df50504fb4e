from typing import Annotated, Any, Literal

from fastapi import Depends, Request, Response
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunStatus
from app.core.kit.access import Viewer, page_router
from app.core.kit.lookup import Db, Id
from app.core.kit.paging import Paged
from app.core.kit.render import render
from app.experiments.baselines.schemas import CaseFilter
from app.experiments.baselines.service import find_baseline, listed_baselines
from app.experiments.baselines.verdicts import judge_by_default, judge_run, list_cases
from app.runs.asking.lookup import PathRun
from app.runs.asking.models import is_demo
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
    which: Annotated[CaseFilter, Depends()],
    baseline_id: Id | None = None,
    against: Literal["common"] | None = None,
) -> Response:
    rivals = listed_baselines(run.project_id).filter_by(retired_at=None, fallback=False)
    offered = list(session.scalars(rivals.limit(_OFFERED)))
    shown = _shown(session, run, baseline_id, common=bool(against))
    chosen = shown["chosen"]
    return render(
        request,
        "experiments/baselines/verdict.html",
        **shown,
        offered=offered if chosen is None or chosen in offered else [*offered, chosen],
        cases=shown["judged"] and list_cases(session, shown["judged"], window, which),
        wilson=wilson,
        window=window,
        filters=vars(which),
    )


@router.get("/runs/{run_id}/verdict/summary")
def summary(request: Request, _: Viewer, session: Db, run: PathRun, baseline_id: Id | None = None) -> Response:
    return render(request, "experiments/baselines/verdict_summary.html", **_shown(session, run, baseline_id))


def _shown(session: Session, run: Run, baseline_id: int | None, *, common: bool = False) -> dict[str, Any]:
    chosen = None if baseline_id is None or common else find_baseline(session, baseline_id, run.project_id)
    shown = {"run": run, "demo": is_demo(run.model), "chosen": chosen, "judged": None, "problem": None}
    if run.status != RunStatus.DONE:
        return shown
    try:
        judged = judge_run(session, run, chosen) if chosen or common else judge_by_default(session, run)
    except InputError as error:
        return shown | {"problem": error.detail}
    return shown | {"judged": judged, "chosen": judged.baseline}
