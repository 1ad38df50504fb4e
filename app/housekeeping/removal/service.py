"""Renaming and deleting. What is deleted vanishes when the caller commits, and a job then removes its rows."""

from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from app.core.db.engine import among, lock
from app.core.db.tables.audits import AuditPlan
from app.core.db.tables.base import ProjectRecord
from app.core.db.tables.datasets import Dataset, StagedFile, Upload
from app.core.db.tables.erasures import Erasure, ErasureKind
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.monitors import Check, Monitor
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import MissNote, Run
from app.core.db.tables.thresholds import Revision
from app.core.db.tables.webhooks import Event, Webhook
from app.core.jobs import service as jobs
from app.core.jobs.waiting import SMALL_ROWS
from app.core.kit import disk
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Body, Name
from app.core.kit.lookup import project_of
from app.data.imports import staging
from app.housekeeping.removal import plans, purging
from app.projects.webhooks.events import EventType

Removable = Project | Dataset | Run

_ERROR_GONE = "The run failed. Its error was deleted with its dataset."


class Rename(Body):
    name: Name


def rename(session: Session, actor: Actor, record: Removable, new: Rename) -> None:
    project = _hold(session, record)
    if record.name != new.name:
        log_activity(session, actor, f"{noun_of(record)}.renamed", f"{_title(record)}, is now {new.name}", project)
        record.name = new.name


def delete_run(session: Session, actor: Actor, run: Run) -> Job:
    project = _hold_to_delete(session, run)
    _go_ahead(session, actor, project, run, plans.of_run(session, run))
    jobs.erase(session, Job.project_id == project.id, lambda job: job.params.get("run_id") == run.id)
    runs = purging.set_runs_aside(session, select(Run.id).where(Run.id == run.id))
    return _start(session, actor, run, run.rows_done, runs=runs, uploads=[])


def delete_dataset(session: Session, actor: Actor, dataset: Dataset) -> Job:
    notes = plans.notes_only_in(session, dataset)  # slow, so it comes before the lock
    project = _hold_to_delete(session, dataset)
    plan = plans.of_dataset(session, dataset, notes)
    _go_ahead(session, actor, project, dataset, plan)
    session.execute(delete(MissNote).where(among(MissNote.id.expression, notes)))
    forget_errors(session, project, plans.runs_on(dataset.id), _ERROR_GONE)
    jobs.erase(session, Job.project_id == project.id, lambda job: job.params.get("dataset_id") == dataset.id)
    runs = purging.set_runs_aside(session, plans.runs_on(dataset.id))
    uploads = purging.set_uploads_aside(session, Upload.dataset_id == dataset.id)
    staging.forget(session, StagedFile.dataset_id == dataset.id)
    session.execute(delete(Dataset).where(Dataset.id == dataset.id))
    # An erased row keeps its hash while another row has the same text, and this may have been the last that did.
    if any(session.scalars(select(Dataset.erased).where(Dataset.project_id == project.id)).all()):
        session.add(Erasure(project_id=project.id, kind=ErasureKind.LEFTOVERS, author=actor.name))
    return _start(session, actor, dataset, plan.goes["rows"] * (1 + len(runs)), runs=runs, uploads=uploads)


def delete_project(session: Session, actor: Actor, project: Project, *, force: bool = False) -> Job:
    """Hide a project and start its deletion. Its webhooks, monitors, audit plans and revisions go at once."""
    _hold_to_delete(session, project)
    plan = plans.of_project(session, project)
    _go_ahead(session, actor, project, project, plan, force)
    project.hidden = True
    jobs.erase(session, Job.project_id == project.id, lambda job: job.kind != JobKind.DELETION)
    rows = session.scalar(select(func.sum(Run.rows_done)).where(Run.project_id == project.id)) or 0
    purging.set_runs_aside(session, select(Run.id).where(Run.project_id == project.id))
    purging.set_uploads_aside(session, Upload.project_id == project.id)
    staging.forget(session, StagedFile.project_id == project.id)
    small: list[type[ProjectRecord | Webhook]] = [Webhook, Monitor, AuditPlan, Revision, Dataset]
    for table in small:
        session.execute(delete(table).where(table.project_id == project.id))
    return _start(session, actor, project, rows + plan.goes["rows"] + plan.goes["decisions"], project=project.id)


def is_small(deletion: Job) -> bool:
    return (deletion.total or 0) < SMALL_ROWS


def _start(session: Session, actor: Actor, record: Removable, rows: int, **params: Any) -> Job:
    """Start the job that removes the rows. A project's job belongs to no project, since it outlives it."""
    within = None if isinstance(record, Project) else record.project_id
    job = jobs.start(
        session, JobKind.DELETION, actor, within, f"Deleting the {noun_of(record)} “{record.name}”", params
    )
    job.total = rows
    return job


def noun_of(record: Removable) -> str:
    return type(record).__name__.lower()


def _hold(session: Session, record: Removable) -> Project:
    """Take the project's lock, as every write does, so that no revision appears between check and deletion."""
    project = record if isinstance(record, Project) else project_of(session, record)
    lock(session, record)
    return project


def _hold_to_delete(session: Session, record: Removable) -> Project:
    disk.make_room_to_delete()
    return _hold(session, record)


def _go_ahead(
    session: Session, actor: Actor, project: Project, record: Removable, plan: plans.Deletion, force: bool = False
) -> None:
    """Refuse a deletion that something stands in the way of, or else record it in the activity log."""
    noun = noun_of(record)
    if plan.reasons and not force:
        if record is project:
            raise Conflict("This project serves gates, so deleting it takes force.", plan.reasons, forceable=True)
        raise Conflict(f"This {noun} cannot be deleted, because a published revision rests on it.", plan.reasons)
    log_activity(
        session, actor, f"{noun}.deleted", f"{_title(record)}: {', '.join(plan.in_words()) or 'empty'}", project
    )


def _title(record: Removable) -> str:
    return f"{type(record).__name__} {record.id}, {record.name}"


def forget_errors(session: Session, project: Project, runs: Select[int], instead: str) -> None:
    """Replace these runs' errors, also in checks and events, since an error may quote the row that Jev refused."""
    gone = {"error": instead, "reasons": [instead]}
    failed = update(Check).where(Check.run_id.in_(runs), Check.error.is_not(None))
    checks = session.scalars(failed.values(gone).returning(Check.id)).all()
    paths = {f"/runs/{run_id}" for run_id in session.scalars(runs)} | {f"/checks/{check_id}" for check_id in checks}
    failures = select(Event).where(
        Event.project_id == project.id, Event.type.in_((EventType.RUN_FAILED, EventType.CHECK_FAILED))
    )
    for event in session.scalars(failures).all():
        if event.path in paths:
            event.lines = [instead]
            event.data = {name: gone.get(name, value) for name, value in event.data.items()}
