from app.alerts import health_changes, model_changes
from app.db.engine import transaction
from app.jobs.registry import Turn, reconciler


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
