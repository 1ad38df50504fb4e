import time

from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import registry, status
from app.core.jobs.service import failed_lately, record_failure, turn_at
from app.core.jobs.turns import handler
from app.core.kit import disk
from app.monitoring.decisions import logs, retention, stopping, text_index

_INDEXING, _TURN_SECONDS = "decisions index", 15

handler(JobKind.DECISION_IMPORT)(logs.import_log)
handler(JobKind.RETENTION)(retention.prune)


@registry.reconciler
def expired_decisions() -> list[registry.Turn]:
    with transaction() as session:
        return [turn_at(job) for job in retention.start_due(session)]


@registry.reconciler
def silent_channels() -> list[registry.Turn]:
    with transaction() as session:
        stopping.announce_silent_channels(session)
    return []


@registry.reconciler
def unindexed_decisions() -> list[registry.Turn]:
    with transaction() as session:
        if session.scalar(select(failed_lately(JobKind.DECISION_INDEX).exists())):
            return []
        due = disk.free_bytes() >= disk.LEAST_ROOM and text_index.waiting_segments(session)
    return [registry.Turn(_INDEXING, 0, _INDEXING)] if due else []


def give_up_indexing(_: int) -> None:
    """List the failure in every project, since they share the index. Searches stay complete, but get slower."""
    with transaction() as session:
        for project_id in session.scalars(select(Project.id)).all():
            record_failure(session, JobKind.DECISION_INDEX, project_id, project_id, "Indexing decisions for search")


@registry.task(_INDEXING, give_up_indexing)
def index_decisions(_: int) -> None:
    until = time.monotonic() + _TURN_SECONDS
    with transaction() as session:
        waiting = text_index.waiting_segments(session)
        text_index.wait_for_intake(session)
        for number in waiting:
            if time.monotonic() > until or status.stopping.is_set():
                return
            text_index.index_segment(session, number)
            session.commit()
