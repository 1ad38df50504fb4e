"""The one reconciler of jobs."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.jobs import UNENDED, Job
from app.core.jobs import files, registry, service
from app.core.jobs.turns import take_turn_if_room, within_reach

KEPT_FOR = timedelta(days=7)
# Nobody has taken such a job because its file is on a machine that has gone.
GIVEN_UP_AFTER = timedelta(hours=1)

registry.task(service.TASK)(take_turn_if_room)


@registry.reconciler
def turns_due() -> list[registry.Turn]:
    with transaction() as session:
        return [service.turn_at(job) for job in reconcile(session)]


def reconcile(session: Session) -> list[Job]:
    """Forget old jobs and stray files, and give the jobs that nobody holds."""
    unended = session.scalars(select(Job).where(Job.state.in_(UNENDED))).all()
    files.remove_all_but({job.file for job in unended})
    if stranded := [job.id for job in unended if _stranded(job)]:
        service.cancel(session, Job.id.in_(stranded))
    oldest = session.scalar(select(Job.finished_at).where(Job.finished_at.is_not(None)).order_by(Job.id).limit(1))
    if oldest and oldest < now() - KEPT_FOR:
        session.execute(delete(Job).where(Job.finished_at < now() - KEPT_FOR))
    session.commit()
    return [job for job in unended if job.free_at <= now()]


def _stranded(job: Job) -> bool:
    return job.free_at < now() - GIVEN_UP_AFTER and not within_reach(job)
