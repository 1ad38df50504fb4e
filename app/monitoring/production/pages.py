from datetime import timedelta
from functools import partial
from typing import Any

from fastapi import Request, Response, UploadFile
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.access import Admin, Editor, Viewer, page_router
from app.core.kit.errors import Conflict
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed, parse, text_of, validate
from app.core.kit.lookup import Db, PathProject
from app.core.kit.numbers import amount_as_typed, amount_in
from app.core.kit.paging import Paged
from app.core.kit.render import redirect, render
from app.core.kit.urls import url
from app.monitoring.alerts.health import project_health
from app.monitoring.audits.plans import plan_of
from app.monitoring.checks.charts import running_of
from app.monitoring.decisions import finding, logs, slices
from app.monitoring.decisions.measured import measured_for, mix_of
from app.monitoring.decisions.schemas import DecisionFilter
from app.monitoring.production import charts, report, service
from app.monitoring.production.changeover import changeover_of
from app.monitoring.production.schemas import Month, Period, SettingsChanges
from app.projects.service import Slug
from app.publishing.revisions.moves import roll_back
from app.publishing.revisions.schemas import Expectation
from jevboard.errors import InputError

router = page_router()

_USUAL_DAYS = 30
_NEWS_FOR = timedelta(days=7)  # a move, once nobody is left on the old revision
_COSTS = {
    "escalation_minutes": "The minutes",
    "escalation_cost": "An escalation's cost",
    "wrong_cost": "A wrong answer's cost",
}


@router.get("/projects/{slug}/production")
def production_page(request: Request, _: Viewer, session: Db, project: PathProject) -> Response:
    return _production(request, session, project, validate(Period, _given(request)))


@router.post("/projects/{slug}/channels/{name}/rollback")
def rollback_form(
    request: Request, actor: Editor, session: Db, project: PathProject, name: Slug, form: Typed
) -> Response:
    try:
        channel, warnings = roll_back(session, actor, project, name, parse(Expectation, form).replaces)
    except Conflict as error:
        return _production(request, session, project, Period(channel=name), error)
    notice = " ".join([f"{name} now serves revision {channel.revision.number}.", *warnings])
    return redirect(f"/projects/{project.slug}/production", notice, channel=name)


@router.get("/projects/{slug}/decisions")
def decisions_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    wanted = validate(DecisionFilter, _given(request))
    return render(
        request,
        "monitoring/production/decisions.html",
        wanted=wanted,
        filters=wanted.model_dump(mode="json", exclude_none=True, by_alias=True),
        page=finding.page_of_decisions(session, project, wanted, window),
        window=window,
        sliced=slices.slices_of(session, project, wanted) if wanted.slice_value is None else None,
    )


@router.post("/projects/{slug}/decisions", max_body_size=MAX_UPLOAD_BYTES)
def import_log(actor: Editor, session: Db, project: PathProject, file: UploadFile) -> Response:
    return redirect(f"/jobs/{logs.start_import(session, actor, project, file.file, file.filename).id}")


@router.get("/projects/{slug}/production/report")
def report_page(
    request: Request,
    _: Viewer,
    session: Db,
    project: PathProject,
    month: Month | None = None,
    channel: Slug = PRODUCTION,
) -> Response:
    made = report.report_of(session, project, month, channel)
    days = made.figures.days
    link = partial(url, f"/projects/{project.slug}/decisions", channel=channel)
    return render(
        request,
        "monitoring/production/report.html",
        report=made,
        title=report.title_of(project, made),
        lines=report.lines_of(made),
        daily=charts.daily(days, days[0].day.replace(day=1), days[-1].day, link) if days else None,
    )


@router.get("/projects/{slug}/production/settings")
def settings_page(request: Request, _: Viewer, project: PathProject) -> Response:
    return _settings(request, project)


@router.post("/projects/{slug}/production/settings")
def change_settings(request: Request, actor: Admin, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        given = {name: amount_in(form, name, label) for name, label in _COSTS.items()}
        given["retention_days"] = amount_in(form, "retention_days", "The days", whole=True)
        chosen = {"outcomes": text_of(form, "outcomes") or project.outcomes, "auto_pause": "auto_pause" in form}
        service.change_settings(session, actor, project, validate(SettingsChanges, given | chosen))
    except InputError as error:
        return _settings(request, project, error)
    return redirect(f"/projects/{project.slug}/production/settings", "Saved.")


def _production(
    request: Request, session: Session, project: Project, period: Period, error: Conflict | None = None
) -> Response:
    last = period.to or now().date()
    period.start = period.start or last - timedelta(days=min(_USUAL_DAYS, last.toordinal()) - 1)
    figures, health = service.figures_of(session, project, period), project_health(session, project)
    live = health.of_channel(period.channel)
    measured = measured_for(session, live.channel.revision) if live else None
    within = {"from": period.start, "to": period.to, "channel": period.channel}

    def link(**filters: Any) -> str:
        return url(f"/projects/{project.slug}/decisions", **within | filters)

    drawn, channels = {}, [PRODUCTION, *service.channels_with_traffic(session, project), period.channel]
    if figures.days:
        first = max(period.start, figures.days[0].day - timedelta(days=_USUAL_DAYS))
        shown = figures.days, first, max(last, figures.days[-1].day), link
        drawn = {"daily": charts.daily(*shown), "coverage": charts.coverage(*shown)}
    if sum(figures.confidences):
        drawn["confidences"] = charts.confidences(figures.confidences, measured.confidences if measured else [], link)
    return render(
        request,
        "monitoring/production/production.html",
        error,
        period=period,
        figures=figures,
        health=health,
        live=live,
        changeover=changeover_of(session, live.channel) if live else None,
        lately=now() - _NEWS_FOR,
        link=link,
        drawn=drawn,
        mixes={
            qid: mix_of(names, measured.options.get(qid) if measured else None)
            for qid, names in figures.options.items()
        },
        running=running_of(session, live.channel.revision, period.channel) if live else None,
        plan=plan_of(session, project.id, period.channel),
        choices=[(name, name) for name in dict.fromkeys(channels)],
    )


def _given(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.query_params.items() if value}


def _settings(request: Request, project: Project, error: InputError | None = None) -> Response:
    costs = {name: "" if (value := getattr(project, name)) is None else amount_as_typed(value) for name in _COSTS}
    return render(request, "monitoring/production/settings.html", error, costs=costs)
