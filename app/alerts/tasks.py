from app.alerts import model_changes
from app.db.engine import transaction
from app.jobs.registry import Job, reconciler


@reconciler
def changed_models() -> list[Job]:
    with transaction() as session:
        model_changes.announce(session)
    return []
