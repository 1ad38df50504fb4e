from app.core.db.engine import transaction
from app.core.jobs.registry import Turn, reconciler
from app.monitoring.alerts import health_changes, model_changes


@reconciler
def changed_models() -> list[Turn]:
    with transaction() as session:
        model_changes.announce(session)
    return []


@reconciler
def changed_health() -> list[Turn]:
    with transaction() as session:
        health_changes.announce_all(session)
    return []
