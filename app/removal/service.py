"""Renaming and deleting. A deletion commits the caller's session, and returns when the last row is gone."""

from sqlalchemy import Select, delete, select, update
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import Session

from app.db.engine import lock
from app.db.tables.base import ProjectRecord
from app.db.tables.baselines import Baseline, Prediction
from app.db.tables.datasets import Dataset, StagedFile, Upload
from app.db.tables.monitors import Check, Monitor
from app.db.tables.projects import Project
from app.db.tables.runs import IMPORTING, MissNote, Run
from app.db.tables.thresholds import Revision
from app.db.tables.webhooks import Event, Webhook
from app.imports import staging
from app.kit.actors import Actor, audit
from app.kit.errors import Conflict, NotFound
from app.kit.inputs import Body, Name
from app.kit.lookup import project_of
from app.removal import plans, purging

Removable = Project | Dataset | Run

_ERROR_GONE = "The run failed. Its error was deleted with its dataset."


class Rename(Body):
    name: Name


def rename(session: Session, actor: Actor, record: Removable, new: Rename) -> None:
    project = _hold(session, record)
    if record.name != new.name:
        audit(session, actor, f"{noun_of(record)}.renamed", f"{_title(record)}, is now {new.name}", project)
        record.name = new.name


def delete_run(session: Session, actor: Actor, run: Run) -> None:
    project = _hold(session, run)
    _go_ahead(session, actor, project, run, plans.of_run(session, run))
    runs = purging.set_runs_aside(session, select(Run.id).where(Run.id == run.id))
    session.commit()
    purging.purge(runs)


def delete_dataset(session: Session, actor: Actor, dataset: Dataset) -> None:
    notes = plans.notes_only_in(session, dataset)  # slow, so it comes before the lock
    project = _hold(session, dataset)
    _go_ahead(session, actor, project, dataset, plans.of_dataset(session, dataset, notes))
    for start in range(0, len(notes), 1000):
        session.execute(delete(MissNote).where(MissNote.id.in_(notes[start : start + 1000])))
    _forget_errors(session, project, plans.runs_on(dataset))
    runs = purging.set_runs_aside(session, plans.runs_on(dataset))
    uploads = purging.set_uploads_aside(session, Upload.dataset_id == dataset.id)
    staging.forget(session, StagedFile.dataset_id == dataset.id)
    session.execute(delete(Dataset).where(Dataset.id == dataset.id))
    session.commit()
    purging.purge(runs, uploads)
    purging.leave_no_trace()


def delete_project(session: Session, actor: Actor, project: Project, *, force: bool = False) -> None:
    """The project is emptied at once, and goes last. If the process dies in between, it can be deleted again."""
    _hold(session, project)
    _go_ahead(session, actor, project, project, plans.of_project(session, project), force)
    runs = purging.set_runs_aside(session, select(Run.id).where(Run.project_id == project.id))
    uploads = purging.set_uploads_aside(session, Upload.project_id == project.id)
    baselines = session.scalars(select(Baseline.id).where(Baseline.project_id == project.id)).all()
    staging.forget(session, StagedFile.project_id == project.id)
    small: list[type[ProjectRecord]] = [Webhook, Monitor, Revision, Dataset]
    for table in small:
        session.execute(delete(table).where(table.project_id == project.id))
    session.commit()

    purging.purge(runs, uploads)
    for baseline_id in baselines:
        purging.delete_in_batches(Prediction.state_hash, Prediction.baseline_id == baseline_id)
    large: list[type[ProjectRecord]] = [MissNote, Event, Check]
    for table in large:
        purging.delete_in_batches(table.id, table.project_id == project.id)
    session.execute(delete(Project).where(Project.id == project.id))
    session.commit()
    purging.leave_no_trace()


def noun_of(record: Removable) -> str:
    return type(record).__name__.lower()


def _hold(session: Session, record: Removable) -> Project:
    """Publishing takes the project's lock too, so no revision appears between the check and the deletion."""
    gone = NotFound(f"The {noun_of(record)} has been deleted.")
    try:
        project = record if isinstance(record, Project) else project_of(session, record)
        lock(session, project)
        lock(session, record)
    except InvalidRequestError:
        raise gone from None
    if isinstance(record, Run) and record.status == IMPORTING:
        raise gone
    return project


def _go_ahead(
    session: Session, actor: Actor, project: Project, record: Removable, plan: plans.Deletion, force: bool = False
) -> None:
    noun = noun_of(record)
    if plan.reasons and not force:
        if record is project:
            raise Conflict("This project serves thresholds, so deleting it takes force.", plan.reasons, forceable=True)
        raise Conflict(f"This {noun} cannot be deleted, because a published revision rests on it.", plan.reasons)
    audit(session, actor, f"{noun}.deleted", f"{_title(record)}: {', '.join(plan.in_words()) or 'empty'}", project)


def _title(record: Removable) -> str:
    return f"{type(record).__name__} {record.id}, {record.name}"


def _forget_errors(session: Session, project: Project, runs: Select[int]) -> None:
    """A server's error may quote the row that it refused, and checks and events repeat a run's error."""
    gone = {"error": _ERROR_GONE, "reasons": [_ERROR_GONE]}
    failed = update(Check).where(Check.run_id.in_(runs), Check.error.is_not(None))
    checks = session.scalars(failed.values(gone).returning(Check.id)).all()
    paths = {f"/runs/{run_id}" for run_id in session.scalars(runs)} | {f"/checks/{check_id}" for check_id in checks}
    failures = select(Event).where(Event.project_id == project.id, Event.type.in_(("run.failed", "check.failed")))
    for event in session.scalars(failures).all():
        if event.path in paths:
            event.lines = [_ERROR_GONE]
            event.data = {name: gone.get(name, value) for name, value in event.data.items()}
