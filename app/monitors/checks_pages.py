from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.monitors import Alert, Monitor
from app.db.tables.runs import Run
from app.kit.access import Editor, Viewer, page_router
from app.kit.inputs import Typed, parse, text_of
from app.kit.lookup import Db, PathProject, project_of
from app.kit.paging import Paged, Window, page_of
from app.kit.render import redirect, render
from app.monitors import alerts, charts, checks, let_through
from app.monitors.lookup import PathAlert, PathCheck
from app.runs.lookup import PathRun
from app.thresholds.channels import channels_of, find_revision, listed_revisions
from jevboard.errors import InputError

router = page_router()


@router.get("/runs/{run_id}/check")
def check_form(request: Request, _: Viewer, session: Db, run: PathRun, window: Paged) -> Response:
    return _run_page(request, session, run, window)


@router.post("/runs/{run_id}/check")
def create_check(request: Request, actor: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    try:
        new = parse(checks.NewCheck, form, run_id=run.id)
        check = checks.create_check(session, actor.name, project_of(session, run), new)
    except InputError as error:
        return _run_page(request, session, run, Window(), error)
    return redirect(f"/checks/{check.id}")


@router.get("/checks/{check_id}")
def check_page(request: Request, _: Viewer, session: Db, check: PathCheck, gate: str = "") -> Response:
    project, gates = project_of(session, check), charts.composite_first(check.gates)
    run = session.get(Run, check.run_id) if check.run_id else None
    document = find_revision(session, project, check.revision).document if check.revision and gates else None
    leaky = [each for each in gates if each["now"]["wrong"]]
    chosen = min(leaky, key=lambda each: (each["name"] != gate, each["status"] != "drifted"), default=None)
    standing = select(Alert).where(Alert.project_id == project.id, alerts.UNRESOLVED, Alert.check_id == check.id)
    return render(
        request,
        "monitors/check.html",
        check=check,
        gates=gates,
        figures={measure: charts.then_and_now(gates, measure) for measure in ("accuracy", "coverage")},
        run=run,
        monitor=session.get(Monitor, check.monitor_id) if check.monitor_id else None,
        alerts=session.scalars(standing).all(),
        links=let_through.rows_links(run, document) if run and document else {},
        leaky=leaky,
        chosen=chosen,
        wrong=let_through.wrong_rows(session, run, document, chosen["name"]) if run and document and chosen else [],
    )


@router.get("/projects/{slug}/checks")
def checks_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, checks.listed_checks(project), window)
    return render(request, "monitors/checks.html", page=page, window=window)


@router.get("/projects/{slug}/alerts")
def alerts_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, alerts.listed_alerts(project), window)
    return render(request, "monitors/alerts.html", page=page, window=window)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(actor: Editor, session: Db, alert: PathAlert, form: Typed) -> Response:
    alerts.acknowledge(session, actor, alert)
    home = f"/projects/{project_of(session, alert).slug}"
    pages = {"check": f"/checks/{alert.check_id}", "alerts": f"{home}/alerts"}
    return redirect(pages.get(text_of(form, "back"), home), "Acknowledged. The alert stays until a check passes.")


def _run_page(
    request: Request, session: Session, run: Run, window: Window, error: InputError | None = None
) -> Response:
    project = project_of(session, run)
    return render(
        request,
        "monitors/run_check.html",
        error,
        run=run,
        channels=channels_of(session, project),
        revisions=session.scalars(listed_revisions(project).limit(200)).all(),
        page=page_of(session, checks.listed_checks(project, run_id=run.id), window),
        window=window,
    )
