from app.baselines.uploads import discard_abandoned
from app.db.engine import transaction
from app.jobs.registry import Job, reconciler


@reconciler
def sweep_baselines() -> list[Job]:
    with transaction() as session:
        discard_abandoned(session)
    return []
