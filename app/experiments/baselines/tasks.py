from typing import Any, BinaryIO

from sqlalchemy.orm import Session

from app.core.db.tables.baselines import Prediction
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
@staging.with_file
def import_file(session: Session, work: Work, file: BinaryIO) -> dict[str, Any]:
    return {"baseline_id": import_predictions(session, work, file).id}
