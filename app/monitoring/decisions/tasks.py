from app.core.db.engine import transaction
from app.core.db.tables.jobs import JobKind
from app.core.jobs import registry
from app.core.jobs.service import turn_at
from app.core.jobs.turns import handler
from app.monitoring.decisions import logs, retention, stopping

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
