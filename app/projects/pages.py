"""The list of projects, and a project's home."""

from fastapi import Request, Response
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.alerts.health import health_of
from app.checks.charts import history_of
from app.checks.let_through import rows_links
from app.checks.service import shown_gates
from app.db.tables.audits import AuditPlan
from app.db.tables.datasets import Dataset
from app.db.tables.projects import Project, QuestionSet
from app.db.tables.runs import Run, RunStatus
from app.db.tables.webhooks import ACTIVE, Webhook
from app.jobs.status import worker_alive
from app.kit.access import ServerEditor, Viewer, ViewerOrLabeler, page_router
from app.kit.actors import Actor
from app.kit.inputs import Typed, parse, text_of
from app.kit.lookup import Db, PathProject
from app.kit.paging import Paged, Window, page_of
from app.kit.render import redirect, render
from app.monitors.summaries import remedy_of, summaries_of
from app.production.service import last_week
from app.projects import service
from app.runs.service import listed_runs
from app.settings import settings
from jevboard.errors import InputError
from jevboard.evals.applying import leading_first, leading_gates
from jevboard.evals.contract import gates_in

router = page_router()

_RECENT_RUNS = 6


@router.get("/")
def projects_page(request: Request, actor: ViewerOrLabeler, session: Db, window: Paged) -> Response:
    return _list(request, actor, session, window) if actor.can("viewer") else redirect("/queues")


@router.post("/projects")
def create_project(request: Request, actor: ServerEditor, session: Db, form: Typed) -> Response:
    try:
        project = service.create_project(
            session, parse(service.NewProject, form, slug=text_of(form, "slug").strip() or None)
        )
    except InputError as error:
        session.rollback()
        return _list(request, actor, session, Window(), error)
    return redirect(f"/projects/{project.slug}")


@router.get("/projects/{slug}")
def home(request: Request, _: Viewer, session: Db, project: PathProject, channel: str = "", gate: str = "") -> Response:
    health = health_of(session, [project])[0]
    live = health.of_channel(channel) or next(iter(health.channels), None)
    last = live.check if live else None
    checked = session.get(Run, last.run_id) if last and last.run_id else None
    changes = {moved.key: moved for moved in reversed(health.moved)}
    by_people = listed_runs(project).where(~Run.monitored)
    return render(
        request,
        "projects/home.html",
        health=health,
        live=live,
        leading=leading_gates(live.channel.revision.document) if live else [],
        published=leading_first(gates_in(live.channel.revision.document)) if live else [],
        gates=shown_gates(last, live.channel.revision.document) if live and last else [],
        links=rows_links(checked, live.channel.revision.document) if live and checked else {},
        history=history_of(session, project.id, live.channel.name, gate) if live else None,
        traffic=last_week(session, {project.id: live.channel.name})[project.id] if live else None,
        remedies=[remedy_of(session, moved) for moved in changes.values()],
        summaries=summaries_of(session, health.monitors),
        runs=page_of(session, by_people, Window(_RECENT_RUNS)),
        finished=session.scalar(by_people.where(Run.status == RunStatus.DONE).limit(1)),
        has=_what_exists(session, project),
        worker=worker_alive(session),
        can_call=settings().can_call or project.demo_version is not None,
    )


def _list(
    request: Request, actor: Actor, session: Session, window: Window, error: InputError | None = None
) -> Response:
    page = page_of(session, service.visible_projects(actor), window)
    healths = health_of(session, page.items)
    plans = select(AuditPlan).where(AuditPlan.project_id.in_([project.id for project in page.items]))
    return render(
        request,
        "projects/list.html",
        error,
        page=page,
        window=window,
        healths=healths,
        next_audits={plan.project_id: plan.next_at for plan in session.scalars(plans)},
        traffic=last_week(session, {each.project.id: each.deciding.channel.name for each in healths if each.deciding}),
        has_sample=session.scalar(select(exists().where(Project.demo_version.is_not(None)))),
        worker=worker_alive(session),
    )


def _what_exists(session: Session, project: Project) -> dict[str, bool]:
    found = select(
        exists().where(QuestionSet.project_id == project.id).label("questions"),
        exists().where(Dataset.project_id == project.id).label("dataset"),
        exists().where(Webhook.project_id == project.id, ACTIVE).label("webhook"),
        exists().where(AuditPlan.project_id == project.id).label("audit_plan"),
    )
    return session.execute(found).one()._asdict()
