"""The list of projects, and a project's home."""

from typing import Any

from fastapi import Request, Response
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.webhooks import hearing
from app.core.jobs.status import worker_alive
from app.core.kit.access import ServerEditor, Viewer, ViewerOrLabeler, page_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render
from app.monitoring.alerts.health import ChannelHealth, ProjectHealth, project_health
from app.monitoring.alerts.next_step import next_step
from app.monitoring.checks.promise_chart import promise_chart
from app.monitoring.first_gate.guide import step_of
from app.monitoring.monitors.summaries import remedy_of, summaries_of
from app.monitoring.overview.schemas import Filtered, Filters
from app.monitoring.overview.service import Weeks, list_projects
from app.monitoring.production.service import share_handled
from app.projects import service
from app.runs.asking.lists import RunList, listed_runs
from jevboard.errors import InputError
from jevboard.evals.applying import leading_gates

router = page_router()

_RECENT_RUNS = 6


@router.get("/")
def projects_page(request: Request, actor: ViewerOrLabeler, session: Db, filters: Filtered, window: Paged) -> Response:
    return _list(request, actor, session, filters, window) if actor.can("viewer") else redirect("/queues")


@router.post("/projects")
def create_project(request: Request, actor: ServerEditor, session: Db, form: Typed) -> Response:
    try:
        project = service.create_project(
            session, parse(service.NewProject, form, slug=text_of(form, "slug").strip() or None)
        )
    except InputError as error:
        session.rollback()
        return _list(request, actor, session, Filters(), Window(), error)
    return redirect(f"/projects/{project.slug}")


@router.get("/projects/{slug}")
def home(request: Request, _: Viewer, session: Db, project: PathProject, channel: str = "") -> Response:
    health = project_health(session, project)
    live = health.of_channel(channel) or health.deciding
    changes = {moved.key: moved for moved in reversed(health.moved)}
    experiments = listed_runs(project, RunList.EXPERIMENTS)
    return render(
        request,
        "monitoring/overview/home.html",
        health=health,
        live=live,
        **(_of_channel(session, health, live) if live else {"step": step_of(session, project)}),
        remedies=[remedy_of(session, moved) for moved in changes.values()],
        summaries=summaries_of(session, health.monitors),
        runs=page_of(session, experiments, Window(_RECENT_RUNS)),
        has=_what_exists(session, project),
        worker=worker_alive(session),
    )


def _of_channel(session: Session, health: ProjectHealth, live: ChannelHealth) -> dict[str, Any]:
    revision = live.channel.revision
    return {
        "step": next_step(health, live),
        "leading": leading_gates(revision.document),
        "chart": promise_chart(session, live),
        "week": Weeks(session, [health.project]).of(health, live.channel.name),
        "expected_share": share_handled(revision),
    }


def _list(
    request: Request, actor: Actor, session: Session, filters: Filters, window: Window, error: InputError | None = None
) -> Response:
    return render(
        request,
        "monitoring/overview/list.html",
        error,
        listing=list_projects(session, actor, filters, window),
        filters=filters,
        window=window,
        next_step=next_step,
        has_sample=session.scalar(select(exists().where(Project.demo_version.is_not(None)))),
        worker=worker_alive(session),
    )


def _what_exists(session: Session, project: Project) -> dict[str, bool]:
    found = select(
        exists().where(QuestionSet.project_id == project.id).label("questions"),
        exists().where(Dataset.project_id == project.id).label("dataset"),
        exists().where(hearing(project.id)).label("webhook"),
    )
    return session.execute(found).one()._asdict()
