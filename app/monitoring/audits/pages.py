from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.base import now
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import PRODUCTION
from app.core.jobs.waiting import WhenDone
from app.core.kit import schedules
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.complaints import for_a_page
from app.core.kit.inputs import Typed, parse, text_of, validate
from app.core.kit.lookup import Db, PathProject
from app.core.kit.numbers import amount
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render
from app.monitoring.alerts.health import ProjectHealth, project_health
from app.monitoring.audits import cases, plans, pooling, service
from app.monitoring.audits.schemas import NewAudit, NewPlan, Pool
from app.monitoring.checks.lookup import PathCheck
from app.monitoring.decisions.schemas import NewCases
from app.projects.service import Slug
from app.publishing.gates.goal_form import fields_of
from app.publishing.gates.goals import USUAL_LEVEL, changed
from app.publishing.revisions.channels import channels_of
from app.publishing.revisions.service import starting_goal
from app.runs.queues.by_group import flaws_among
from jevboard.errors import InputError
from jevboard.evals.health_facts import HealthStatus

router = page_router()


@router.get("/projects/{slug}/audits")
def audits_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    return _page(request, session, project, window)


@router.post("/projects/{slug}/audits")
def draw_audit(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        audit = service.draw(session, actor, project, parse(NewAudit, form, size=_size(form)))
    except InputError as error:
        return _page(request, session, project, Window(), error)
    return redirect(f"/queues/{audit.queue_id}")


@router.post("/projects/{slug}/audits/pool")
def pool_audits(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        return _to_gates(session, pooling.pool_audits(session, actor, project, parse(Pool, form)))
    except InputError as error:
        return _page(request, session, project, Window(), error)


@router.post("/checks/{check_id}/pool")
def pool_since_the_fall(actor: Editor, session: Db, check: PathCheck) -> Response:
    return _to_gates(session, pooling.pool_since_fall(session, actor, check))


@router.get("/projects/{slug}/audit-plan")
def plan_page(request: Request, _: Editor, session: Db, project: PathProject, channel: Slug = PRODUCTION) -> Response:
    return _plan_form(request, session, project, channel)


@router.get("/projects/{slug}/audit-plan/summary")
def plan_summary(request: Request, _: Viewer, session: Db, project: PathProject) -> Response:
    try:
        plan = _plan(request.query_params)
    except InputError as error:
        return render(request, "monitoring/audits/buys.html", ticks=[], problem=for_a_page(error), buys=None)
    ticks = schedules.upcoming(plan.cron, plan.timezone)
    return render(request, "monitoring/audits/buys.html", ticks=ticks, buys=plans.buys(session, project, plan))


@router.post("/projects/{slug}/audit-plan")
def set_plan(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        plans.set_plan(session, actor, project, _plan(form))
    except InputError as error:
        return _plan_form(request, session, project, text_of(form, "channel") or PRODUCTION, error)
    return redirect(f"/projects/{project.slug}/audits", "Audits are on their schedule.")


@router.post("/projects/{slug}/audit-plan/delete")
def end_plan(actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    if plan := plans.plan_of(session, project.id, text_of(form, "channel") or PRODUCTION):
        plans.end_plan(session, actor, project, plan.channel)
    return redirect(f"/projects/{project.slug}/audits", "The plan has ended.")


@router.post("/projects/{slug}/decisions/dataset")
def keep_decisions_as_dataset(actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    job = cases.start_copy(
        session, actor, project, validate(NewCases, {name: text for name, text in form.items() if text})
    )
    return WhenDone(job, lambda _, done: redirect(f"/datasets/{done.result['dataset_id']}"))


def _size(form: Mapping[str, Any]) -> float:
    return amount(text_of(form, "size"), "The number of labels", whole=True)


def _plan(form: Mapping[str, Any]) -> NewPlan:
    return parse(NewPlan, form, size=_size(form), cron=text_of(form, "preset") or text_of(form, "cron"))


def _to_gates(session: Session, run: Run) -> Response:
    goal = starting_goal(session, run)[0]
    goal = changed(goal, certify=goal.certify or USUAL_LEVEL) if goal.target_accuracy else goal
    return redirect(f"/runs/{run.id}/gates", **fields_of(goal))


def _page(
    request: Request, session: Session, project: Project, window: Window, error: InputError | None = None
) -> Response:
    page = page_of(session, service.listed_audits(project), window)
    checks = session.scalars(select(Check).where(Check.id.in_([each.check_id for each in page.items])))
    runs = select(Run.id, Run.caveats).where(Run.id.in_([each.run_id for each in page.items]))
    health = project_health(session, project)
    served = [each.name for each in channels_of(session, project)]
    planned = {plan.channel: plans.shown(session, project, plan) for plan in plans.plans_of(session, project)}
    return render(
        request,
        "monitoring/audits/list.html",
        error,
        page=service.summaries_of(session, page),
        window=window,
        unfair_runs={run_id for run_id, caveats in session.execute(runs) if flaws_among(caveats)},
        checks={check.id: check for check in checks},
        plans=dict.fromkeys(served or [PRODUCTION]) | planned,
        in_words=schedules.in_words,
        channels=[(name, name) for name in served],
        text_warning=service.text_warning(session, project, served),
        health=health,
        documents=[each.channel.revision.document for each in health.channels],
        below=_below_the_promise(session, health),
        today=now(),
    )


def _below_the_promise(session: Session, health: ProjectHealth) -> dict[str, int | None]:
    """Name each channel that is likely below its promise, with the id of the first audit that shows it."""
    audits = select(func.min(Audit.id)).where(Audit.project_id == health.project.id)
    return {
        each.channel.name: session.scalar(
            audits.where(Audit.channel == each.channel.name, Audit.last_at >= each.evidence.first)
        )
        for each in health.channels
        if each.status is HealthStatus.LIKELY_BELOW and each.evidence and each.logged
    }


def _plan_form(
    request: Request, session: Session, project: Project, channel: str, error: InputError | None = None
) -> Response:
    return render(
        request,
        "monitoring/audits/plan.html",
        error,
        plan=plans.plan_of(session, project.id, channel),
        channel=channel,
        documents=[each.revision.document for each in channels_of(session, project) if each.name == channel],
        text_warning=service.text_warning(session, project, [channel]),
        presets=schedules.PRESETS,
        zones=[(zone, zone) for zone in schedules.zones()],
    )
