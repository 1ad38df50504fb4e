from app.alerts import model_changes
from app.db.engine import transaction
from app.jobs.registry import Turn, reconciler


@reconciler
def changed_models() -> list[Turn]:
    with transaction() as session:
        model_changes.announce(session)
    return []
