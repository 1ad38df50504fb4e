from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION, Channel
from app.core.jobs.status import worker_alive
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import Typed, parse, text_of, validate
from app.core.kit.lookup import Db, PathProject, project_of, visible_projects
from app.core.kit.numbers import amount_in, share
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render
from app.data.questions.service import recent_question_sets
from app.experiments.compare.schemas import Terms
from app.experiments.compare.service import RunPair
from app.monitoring.candidates import progress, service, verdicts
from app.monitoring.candidates.lookup import PathCandidate
from app.monitoring.candidates.schemas import Comparison, NewCandidate
from app.projects.service import Slug
from app.publishing.gates.goal_form import fields_of
from app.publishing.revisions.channels import channel_named, channels_of
from app.runs.asking.schemas import Resume
from jevboard.errors import InputError
from jevboard.evals.compare import Change
from jevboard.evals.goals import Goal

router = page_router()

_GLANCE = Window(5)
_MENTIONED_FOR = timedelta(days=14)  # on the overview, once it is ready


@router.get("/projects/{slug}/candidates")
def candidates_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_candidates(project), window)
    summaries = page.map(lambda candidate: verdicts.summary_of(session, candidate))
    return render(request, "monitoring/candidates/list.html", page=summaries, window=window)


@router.get("/projects/{slug}/candidates/new")
def new_candidate_page(request: Request, _: Editor, session: Db, project: PathProject) -> Response:
    return _form(request, session, project, request.query_params)


@router.post("/projects/{slug}/candidates")
def start_candidate(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        candidate = service.start(session, actor, project, _new(form))
    except InputError as error:
        session.rollback()
        return _form(request, session, project, form, error)
    return redirect(f"/candidates/{candidate.id}")


@router.get("/projects/{slug}/candidates/overview")
def on_the_overview(
    request: Request, _: Viewer, session: Db, project: PathProject, channel: Slug = PRODUCTION, holds: bool = False
) -> Response:
    """Show the newest candidate against the live revision. Where its promise `holds`, look for room to spare too."""
    newest = room = None
    if live := channel_named(session, project, channel):
        against = service.listed_candidates(project).filter_by(channel=channel, revision=live.revision.number)
        against = against.where(Candidate.run_id.is_(None) | (Candidate.created_at > now() - _MENTIONED_FOR))
        newest = next((verdicts.summary_of(session, each) for each in session.scalars(against.limit(1)).all()), None)
        with suppress(InputError):
            room = service.room_to_spare(session, project, channel) if holds else None
    return render(request, "monitoring/candidates/overview.html", newest=newest, room=room, channel=channel)


@router.get("/candidates/new")
def choose_a_project(request: Request, actor: Viewer, session: Db, connection: str = "") -> Response:
    """Ask which project's production a connection is to be tried on."""
    projects = session.scalars(visible_projects(actor).where(Project.id.in_(select(Channel.project_id)))).all()
    return render(request, "monitoring/candidates/choose.html", projects=projects, connection=connection or None)


@router.get("/candidates/{candidate_id}")
def candidate_page(request: Request, actor: Viewer, session: Db, candidate: PathCandidate) -> Response:
    return _page(request, actor, session, candidate)


@router.post("/candidates/{candidate_id}/resume")
def resume_candidate(request: Request, actor: Editor, session: Db, candidate: PathCandidate, form: Typed) -> Response:
    try:
        cap = {} if (typed := amount_in(form, "max_cost", "The spending cap")) is None else {"max_cost": typed}
        progress.resume(session, candidate, validate(Resume, {"max_cost": None} if "no_cap" in form else cap))
    except InputError as error:
        session.rollback()
        return _page(request, actor, session, candidate, error)
    return redirect(f"/candidates/{candidate.id}")


def _new(form: Mapping[str, Any]) -> NewCandidate:
    typed = text_of(form, "coverage").strip()
    return parse(
        NewCandidate,
        form,
        coverage=share(typed, "The most that it may handle") if typed else None,
        max_cost=amount_in(form, "max_cost", "The spending cap"),
        size=amount_in(form, "size", "The size of a new sample", whole=True),
    )


def _form(
    request: Request, session: Session, project: Project, typed: Mapping[str, Any], error: InputError | None = None
) -> Response:
    estimate, trouble = None, error
    try:
        estimate = None if error else service.estimate(session, project, _new(typed))
    except InputError as refused:
        trouble = refused
    return render(
        request,
        "monitoring/candidates/new.html",
        error,
        estimate=estimate,
        trouble=trouble,
        question_sets=recent_question_sets(session, project),
        channels=[each.name for each in channels_of(session, project)],
    )


def _page(
    request: Request, actor: Actor, session: Session, candidate: Candidate, error: InputError | None = None
) -> Response:
    report = verdicts.report_on(session, candidate)
    channel = channel_named(session, project_of(session, candidate), candidate.channel)
    return render(
        request,
        "monitoring/candidates/candidate.html",
        error,
        candidate=report,
        run=progress.standing_of(session, candidate).asked,
        worker=worker_alive(session),
        served_as=channel.revision.number if channel and channel.revision.run_id == (report.run_id or 0) else None,
        goal_fields=fields_of(Goal.model_validate(report.comparison.goal)) if report.comparison else {},
        changes=_changed_rows(session, actor, report.comparison) if report.comparison else [],
    )


def _changed_rows(session: Session, actor: Actor, comparison: Comparison) -> list[tuple[str, Change, Any]]:
    """List the first broken and fixed rows of each question that has some."""
    if not (a := comparison.live.run_id) or not (b := comparison.candidate.run_id):
        return []
    pair = RunPair(session, actor, Terms(a, b, comparison.goal.get("tolerance", 0)))
    return [
        (qid, change, pair.rows(qid, change, _GLANCE))
        for qid, counts in comparison.questions.items()
        for change, rows in ((Change.BROKEN, counts.broken), (Change.FIXED, counts.fixed))
        if rows
    ]
