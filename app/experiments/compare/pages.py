from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from app.core.db.tables.projects import Project
from app.core.db.tables.runs import UNFINISHED, Run
from app.core.db.tables.thresholds import PRODUCTION, Channel
from app.core.kit.access import Viewer, page_router
from app.core.kit.lookup import Db, project_of, visible_projects
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import render
from app.data.questions.service import recent_question_sets
from app.experiments.compare.charts import curves
from app.experiments.compare.differences import differences, model_diff, wording_diff
from app.experiments.compare.schemas import QueryTerms
from app.experiments.compare.service import RunPair
from app.runs.asking.lists import RunList, listed_runs, meant_for
from app.runs.asking.lookup import PathRun
from app.runs.asking.models import is_demo
from jevboard.evals.compare import Change
from jevboard.evals.intervals import wilson
from jevboard.jev.demo import DEMO_VERSIONS

router = page_router()

_GLANCE = Window(8)
_ELSEWHERE = 100


@router.get("/runs/{run_id}/compare")
def pick_rival(request: Request, actor: Viewer, session: Db, run: PathRun, window: Paged) -> Response:
    project = project_of(session, run)
    others = listed_runs(project, RunList.ALL).where(Run.id != run.id).options(selectinload(Run.dataset_version))
    others = others.order_by(None).order_by(meant_for(RunList.EXPERIMENTS).desc(), Run.id.desc())
    visible = visible_projects(actor).with_only_columns(Project.id).order_by(None)
    elsewhere = (
        select(Run.id, Run.name, Project.name.label("project"))
        .join(Project)
        .where(Project.id.in_(visible), Project.id != project.id, meant_for(RunList.ALL))
    )
    return render(
        request,
        "experiments/compare/pick.html",
        run=run,
        others=page_of(session, others, window),
        window=window,
        elsewhere=session.execute(elsewhere.order_by(Run.id.desc()).limit(_ELSEWHERE)).all(),
        wordings=[each for each in recent_question_sets(session, project) if each.id != run.question_set_id],
        differences=differences,
        models=DEMO_VERSIONS if is_demo(run.model) else (),
    )


@router.get("/compare")
def compare(
    request: Request,
    actor: Viewer,
    session: Db,
    terms: QueryTerms,
    window: Paged,
    question: str | None = None,
    change: Change | None = None,
) -> Response:
    comparison = RunPair(session, actor, terms)
    projects = [project_of(session, run) for run in comparison.runs]
    request.state.project = projects[0]
    results = comparison.questions
    qid = question or max(results, key=lambda qid: (results[qid].paired > 0, results[qid].reworded, results[qid].flips))
    result = comparison.pairing(qid).compared()
    change = change or (Change.UNPAIRED if not result.paired else Change.FLIPPED if comparison.is_repeat else None)
    lists = {change: window} if change else {Change.FIXED: _GLANCE, Change.BROKEN: _GLANCE}
    return render(
        request,
        "experiments/compare/compare.html",
        comparison=comparison,
        projects=projects,
        going=any(run.status in UNFINISHED for run in comparison.runs),
        demo=[is_demo(run.model) for run in comparison.runs],
        results=results,
        qid=qid,
        result=result,
        chart=curves(comparison, qid) if result.paired else None,
        wilson=wilson,
        models=model_diff(*comparison.runs),
        wording=wording_diff(*comparison.runs, qid),
        live=_live_gate(session, projects[0], qid),
        change=change,
        lists={each: comparison.rows(qid, each, shown) for each, shown in lists.items()},
        window=window,
    )


def _live_gate(session: Session, project: Project, qid: str) -> float | None:
    channel = session.scalar(select(Channel).where(Channel.project_id == project.id, Channel.name == PRODUCTION))
    return channel.revision.document.get("questions", {}).get(qid, {}).get("threshold") if channel else None
