from sqlalchemy.orm import Session

from app.core.db.tables.jobs import JobKind
from app.core.jobs.turns import Work, handler
from app.core.kit import disk
from app.data.datasets import search
from app.housekeeping.removal import purging


def remove(_: Session, work: Work) -> None:
    disk.make_room_to_delete()
    params = work.job.params
    if "project" in params:
        purging.purge_project(work, params["project"])
    else:
        purging.purge(work, params["runs"], params["uploads"])
    if "project" in params or params["uploads"]:
        for _paused in search.index().drop_stale(work.session):
            work.save()
        work.save()
        purging.leave_no_trace()


# What is set aside cannot be brought back, so the way to clear up after a deletion is to finish it.
handler(JobKind.DELETION, clear_up=remove)(remove)
