from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Monitor
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION
from app.core.db.tables.webhooks import Webhook, hearing
from app.core.jobs.status import worker_alive
from app.core.kit import schedules
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.complaints import for_a_page
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Body, Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.numbers import amount_as_typed, amount_in
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import redirect, render, show_once
from app.core.kit.wording import count
from app.data.datasets.service import offered_datasets
from app.monitoring.alerts.health import project_health
from app.monitoring.checks import charts
from app.monitoring.checks.service import listed_checks
from app.monitoring.monitors import service, ticks
from app.monitoring.monitors.lookup import PathMonitor
from app.monitoring.monitors.planning import standing_of
from app.monitoring.monitors.schemas import MonitorChanges, NewMonitor
from app.monitoring.monitors.summaries import spent_lately, summaries_of
from app.publishing.revisions.channels import channels_of
from jevboard.errors import InputError

router = page_router()


class _Schedule(Body):
    cron: schedules.Cron
    timezone: schedules.Timezone = "UTC"


@router.get("/projects/{slug}/monitors")
def monitors_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_monitors(project), window)
    hooked = select(Webhook.id).where(hearing(project.id)).limit(1)
    return render(
        request,
        "monitoring/monitors/list.html",
        page=page,
        summaries=summaries_of(session, page.items),
        window=window,
        worker=worker_alive(session),
        health=project_health(session, project),
        hooked=session.scalar(hooked) is not None,
    )


@router.get("/projects/{slug}/monitors/new")
def new_form(request: Request, _: Editor, session: Db, project: PathProject) -> Response:
    return _form(request, session, project)


@router.post("/projects/{slug}/monitors/new")
def create(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        monitor = service.create_monitor(session, actor, project, parse(NewMonitor, form, **_read(form)))
    except InputError as error:
        return _form(request, session, project, None, error)
    return redirect(f"/monitors/{monitor.id}", "The monitor is on its schedule.")


@router.get("/projects/{slug}/monitors/schedule")
def schedule_preview(request: Request, _: Viewer, project: PathProject) -> Response:
    try:
        schedule = parse(_Schedule, request.query_params, cron=_cron(request.query_params))
    except InputError as error:
        return render(request, "monitoring/monitors/schedule.html", ticks=[], problem=for_a_page(error))
    return render(
        request, "monitoring/monitors/schedule.html", ticks=schedules.upcoming(schedule.cron, schedule.timezone)
    )


@router.get("/monitors/{monitor_id}")
def monitor_page(
    request: Request, _: Viewer, session: Db, monitor: PathMonitor, window: Paged, gate: str = ""
) -> Response:
    project = project_of(session, monitor)
    listed = listed_checks(project, monitor_id=monitor.id)
    return render(
        request,
        "monitoring/monitors/monitor.html",
        monitor=monitor,
        standing=standing_of(session, monitor),
        health=project_health(session, project),
        schedule=schedules.in_words(monitor.cron),
        spent=spent_lately(session, monitor),
        last=session.scalar(listed.limit(1)),
        page=page_of(session, listed, window),
        window=window,
        history=charts.history_of(session, monitor, gate),
        worker=worker_alive(session),
    )


@router.get("/monitors/{monitor_id}/edit")
def edit_form(request: Request, _: Editor, session: Db, monitor: PathMonitor) -> Response:
    return _form(request, session, project_of(session, monitor), monitor)


@router.post("/monitors/{monitor_id}/edit")
def edit(request: Request, actor: Editor, session: Db, monitor: PathMonitor, form: Typed) -> Response:
    try:
        changes = parse(MonitorChanges, form, **_read(form))
        changes.rule = changes.rule or service.RULE_FOR[changes.rows or monitor.rows]
        service.change_monitor(session, actor, monitor, changes)
    except InputError as error:
        return _form(request, session, project_of(session, monitor), monitor, error)
    return redirect(f"/monitors/{monitor.id}", "Saved.")


@router.post("/monitors/{monitor_id}/run")
def run_now(actor: Editor, session: Db, monitor: PathMonitor) -> Response:
    try:
        ticks.run_now(session, actor.name, monitor)
    except Conflict as error:
        # It may have been counted as a failed tick, which no reload must repeat.
        return show_once(f"/monitors/{monitor.id}", refused=for_a_page(error)[:400])
    return redirect(f"/monitors/{monitor.id}")


@router.post("/monitors/{monitor_id}/pause")
def pause(actor: Editor, session: Db, monitor: PathMonitor) -> Response:
    service.set_paused(session, actor, monitor, True)
    return redirect(f"/monitors/{monitor.id}")


@router.post("/monitors/{monitor_id}/resume")
def resume(actor: Editor, session: Db, monitor: PathMonitor) -> Response:
    service.set_paused(session, actor, monitor, False)
    return redirect(f"/monitors/{monitor.id}")


@router.post("/monitors/{monitor_id}/delete")
def delete(actor: Editor, session: Db, monitor: PathMonitor) -> Response:
    service.delete_monitor(session, actor, monitor)
    slug = project_of(session, monitor).slug
    return redirect(f"/projects/{slug}/monitors", "The monitor is deleted. Its checks and runs are kept.")


def _read(form: Mapping[str, Any]) -> dict[str, Any]:
    cap = amount_in(form, "max_cost", "The spending cap")
    return {"cron": _cron(form), "max_cost": cap, "connection": text_of(form, "connection") or None}


def _cron(form: Mapping[str, Any]) -> str:
    return text_of(form, "preset") or text_of(form, "cron")


def _form(
    request: Request,
    session: Session,
    project: Project,
    monitor: Monitor | None = None,
    error: InputError | None = None,
) -> Response:
    offered = offered_datasets(session, project)
    datasets = {each.dataset_id: f"{each.dataset.name} ({count(each.rows, 'row')})" for each in offered}
    if monitor and monitor.dataset:
        datasets.setdefault(monitor.dataset.id, monitor.dataset.name)
    served = {channel.name: channel.revision.number for channel in channels_of(session, project)}
    names = dict.fromkeys([*served, monitor.channel if monitor else PRODUCTION])
    return render(
        request,
        "monitoring/monitors/form.html",
        error,
        monitor=monitor,
        datasets=list(datasets.items()),
        channels=[
            (name, f"{name} (revision {served[name]})" if name in served else f"{name} (empty)") for name in names
        ],
        published=bool(served),
        cap=amount_as_typed(monitor.max_cost) if monitor and monitor.max_cost else "",
        presets=schedules.PRESETS,
        rule_for=service.RULE_FOR,
        zones=[(zone, zone) for zone in schedules.zones()],
    )
