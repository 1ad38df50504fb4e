"""Jobs as a task of the worker, and their reconciler."""

from datetime import timedelta
from functools import cache
from threading import Semaphore

from sqlalchemy import delete, select

from app.core.db.connections import budget
from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.jobs import UNENDED, Job
from app.core.jobs import files, registry, service, status, turns

KEPT_FOR = timedelta(days=7)


@registry.task(service.TASK, turns.give_up)
def take_turn_when_there_is_room(job_id: int) -> None:
    """Wait until this process is at fewer jobs than its connections allow, then take a turn."""
    slots = _job_slots(budget().jobs)
    while not slots.acquire(timeout=1):
        if status.stopping.is_set():
            return
    try:
        turns.take_turn(job_id)
    finally:
        slots.release()


@cache
def _job_slots(most: int) -> Semaphore:
    return Semaphore(most)


@registry.reconciler
def unended_jobs() -> list[registry.Turn]:
    """Forget old jobs and stray files, and give a turn for each job that has not ended."""
    with transaction() as session:
        unended = session.scalars(select(Job).where(Job.state.in_(UNENDED)).order_by(Job.id)).all()
        files.remove_all_but({job.file for job in unended})
        oldest = session.scalar(select(Job.finished_at).where(Job.finished_at.is_not(None)).order_by(Job.id).limit(1))
        if oldest and oldest < now() - KEPT_FOR:
            session.execute(delete(Job).where(Job.finished_at < now() - KEPT_FOR))
    return [service.turn_at(job) for job in unended]
