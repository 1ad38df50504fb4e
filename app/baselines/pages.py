from fastapi import Request, Response

from app.baselines.form import as_json
from app.baselines.lookup import PathBaseline
from app.baselines.service import answered_ids, listed_baselines, written_after
from app.db.tables.runs import Run
from app.kit.access import Viewer, page_router
from app.kit.lookup import Db, PathProject, project_of
from app.kit.paging import Paged, page_of
from app.kit.render import render
from app.runs.service import listed_runs
from jevboard.formats.census import Census

router = page_router()


@router.get("/projects/{slug}/baselines")
def baselines(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, listed_baselines(project.id), window)
    latest = session.scalar(listed_runs(project).where(Run.status == "done").limit(1))
    return render(request, "baselines/list.html", page=page, window=window, latest=latest, answered_ids=answered_ids)


@router.get("/baselines/{baseline_id}")
def baseline(request: Request, _: Viewer, session: Db, baseline: PathBaseline, window: Paged) -> Response:
    runs = page_of(session, listed_runs(project_of(session, baseline)).where(Run.status == "done"), window)
    return render(
        request,
        "baselines/baseline.html",
        baseline=baseline,
        json=baseline.rules and as_json(baseline.rules),
        census=baseline.census and Census.from_json(baseline.census),
        runs=runs.map(lambda run: (run, written_after(baseline, run))),
        window=window,
    )
