from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.baselines import Prediction
from app.core.db.tables.datasets import StagedFile
from app.core.db.tables.jobs import JobKind
from app.core.jobs.batches import delete_in_batches
from app.core.jobs.turns import Work, handler
from app.data.imports import staging
from app.experiments.baselines.uploads import baseline_of, import_predictions


def _discard(session: Session, work: Work) -> None:
    if baseline := baseline_of(session, work):
        delete_in_batches(work, Prediction.state_hash, Prediction.baseline_id == baseline.id)
        session.delete(baseline)


@handler(JobKind.BASELINE_IMPORT, _discard)
def import_file(session: Session, work: Work) -> dict[str, Any]:
    with staging.open_file(work.file) as file:
        baseline = import_predictions(session, work, file)
    if work.job.subject_id is not None:
        staging.forget(session, StagedFile.id == work.job.subject_id)
    return {"baseline_id": baseline.id}
