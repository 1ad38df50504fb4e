"""Finishing a deletion whose process died."""

from datetime import timedelta

from app.db.engine import transaction
from app.db.tables.base import now
from app.jobs.registry import Job, reconciler, task
from app.removal import purging

FINISH = "removal.finish"
INTERRUPTED_AFTER = timedelta(minutes=3)


@reconciler
def interrupted_deletions() -> list[Job]:
    return [Job(FINISH, 0, lane=FINISH, timeout=3600)] if any(_left()) else []


@task(FINISH)
def finish(_: int) -> None:
    purging.purge(*_left())
    purging.leave_no_trace()


def _left() -> tuple[list[int], list[int]]:
    with transaction() as session:
        return purging.left_aside(session, now() - INTERRUPTED_AFTER)
