"""Starting a job, and asking after it. A feature says how to do one with `turns.handler`."""

from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, select, update
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.jobs import UNENDED, WORKING, Job, JobKind, JobState
from app.core.jobs import files, registry
from app.core.jobs.queue import enqueue
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict, NotFound, Refusal, refusal, status_of
from jevboard.errors import InputError, Problem

TASK = "job"
_TRIED_AGAIN_AFTER = timedelta(hours=1)


def start(
    session: Session,
    kind: JobKind,
    actor: Actor,
    project_id: int | None,
    title: str,
    params: dict[str, Any] | None = None,
    *,
    subject_id: int | None = None,
    file: Path | None = None,
    delay: float = 0.0,
) -> Job:
    """Start a job, which exists if and only if the session commits. `title` reads like "Importing rows.csv".

    No worker takes it for the first `delay` seconds.
    """
    job = Job(kind=kind, author=actor.name, project_id=project_id, title=title, subject_id=subject_id)
    job.params, job.file = params or {}, files.name_of(file) if file else None
    try:
        session.add(job)
        session.flush()
        enqueue(session, replace(turn_at(job), delay=delay))
    except BaseException:
        files.remove(files.name_of(file) if file else None)
        raise
    return job


def turn_at(job: Job) -> registry.Turn:
    return registry.Turn(TASK, job.id, lane=f"{TASK} {job.id}")


def record_failure(session: Session, kind: JobKind, project_id: int, subject_id: int, title: str) -> None:
    """List a failed job for a task that has given up, where the task has no record of its own to show that on."""
    job = Job(kind=kind, author="Jevboard", project_id=project_id, subject_id=subject_id, title=title, params={})
    job.state, job.finished_at, job.error = JobState.FAILED, now(), stored_error(refusal(500, registry.GAVE_UP))
    session.add(job)


def failed_lately(kind: JobKind) -> Select[int | None]:
    """Select the subjects of `record_failure` that are not to be tried again yet."""
    lately = Job.finished_at > now() - _TRIED_AGAIN_AFTER
    return select(Job.subject_id).where(Job.kind == kind, Job.state == JobState.FAILED, lately)


def cancel(session: Session, *which: ColumnElement[bool]) -> bool:
    """Cancel these jobs, and return whether any was still working. Each stops at its next `save`."""
    stop = update(Job).where(Job.state.in_(WORKING), *which).values(state=JobState.STOPPING)
    return bool(session.scalars(stop.returning(Job.id)).all())


def erase(session: Session, among: ColumnElement[bool], concerned: Callable[[Job], bool]) -> None:
    """Stop or delete the jobs on something that is being deleted, since their errors and files may hold its text."""
    going = list(filter(concerned, session.scalars(select(Job).where(among))))
    session.execute(delete(Job).where(Job.id.in_([job.id for job in going]), Job.state.not_in(UNENDED)))
    gone = stored_error(NotFound("What this was for has been deleted."))
    stop = update(Job).where(Job.id.in_([job.id for job in going]), Job.state.in_(UNENDED))
    session.execute(stop.values(state=JobState.STOPPING, error=gone))
    for job in going:
        files.remove(job.file)


def listed(project_id: int) -> Select[Job]:
    return select(Job).where(Job.project_id == project_id).order_by(Job.id.desc())


def stored_error(error: InputError) -> dict[str, Any]:
    stored = {"status": status_of(error), "detail": error.detail, "problems": list(map(asdict, error.problems))}
    return stored | ({"reasons": error.reasons, "forceable": error.forceable} if isinstance(error, Conflict) else {})


def failure_of(job: Job) -> Refusal | None:
    """Return what the job's handler raised, as it would have been raised in a request."""
    if job.error is None:
        return Conflict("This was cancelled.") if job.state in (JobState.STOPPING, JobState.CANCELLED) else None
    if "reasons" in job.error:
        return Conflict(job.error["detail"], job.error["reasons"], forceable=job.error["forceable"])
    return refusal(job.error["status"], job.error["detail"], [Problem(**problem) for problem in job.error["problems"]])
