from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Monitor
from app.core.db.tables.runs import Run
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Typed, parse
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render
from app.monitoring.alerts.health import project_health
from app.monitoring.alerts.service import alerts_of
from app.monitoring.checks import charts, let_through, service
from app.monitoring.checks.lookup import PathCheck
from app.monitoring.checks.schemas import NewCheck
from app.publishing.revisions.channels import channels_of, find_revision, listed_revisions
from app.runs.asking.lookup import PathRun
from jevboard.errors import InputError
from jevboard.evals.drift import DriftStatus

router = page_router()


@router.get("/runs/{run_id}/check")
def check_form(request: Request, _: Viewer, session: Db, run: PathRun, window: Paged) -> Response:
    return _run_page(request, session, run, window)


@router.post("/runs/{run_id}/check")
def create_check(request: Request, actor: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    try:
        new = parse(NewCheck, form, run_id=run.id)
        check = service.create_check(session, actor.name, project_of(session, run), new)
    except InputError as error:
        return _run_page(request, session, run, Window(), error)
    return redirect(f"/checks/{check.id}")


@router.get("/checks/{check_id}")
def check_page(request: Request, _: Viewer, session: Db, check: PathCheck, gate: str = "") -> Response:
    project = project_of(session, check)
    run = session.get(Run, check.run_id) if check.run_id else None
    revision = find_revision(session, project, check.revision) if check.revision and check.gates else None
    document = revision.document if revision else None
    gates = service.shown_gates(check, document) if document else []
    weighed = check.rule == "running"
    leaky = [each for each in gates if each["now"]["wrong"]]
    chosen = min(leaky, key=lambda each: (each["name"] != gate, each["status"] != DriftStatus.DRIFTED), default=None)
    return render(
        request,
        "monitoring/checks/check.html",
        check=check,
        gates=gates,
        running=charts.running_of(session, revision, check.audited, check) if revision and weighed else None,
        figures={measure: charts.then_and_now(gates, measure) for measure in ("accuracy", "coverage")},
        run=run,
        monitor=session.get(Monitor, check.monitor_id) if check.monitor_id else None,
        alerts=alerts_of(session, check),
        health=project_health(session, project),
        links=let_through.rows_links(run, document) if run and document else {},
        leaky=leaky,
        chosen=chosen,
        wrong=let_through.wrong_rows(session, run, document, chosen["name"]) if run and document and chosen else [],
    )


@router.get("/projects/{slug}/checks")
def checks_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_checks(project), window)
    health = project_health(session, project)
    return render(request, "monitoring/checks/list.html", page=page, window=window, health=health)


def _run_page(
    request: Request, session: Session, run: Run, window: Window, error: InputError | None = None
) -> Response:
    project = project_of(session, run)
    return render(
        request,
        "monitoring/checks/of_run.html",
        error,
        run=run,
        channels=channels_of(session, project),
        revisions=session.scalars(listed_revisions(project).limit(200)).all(),
        page=page_of(session, service.listed_checks(project, run_id=run.id), window),
        window=window,
    )
