"""The rows of a run that wordings may be tried on."""

from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.data.datasets.sealed import outcomes_without, seal_of
from app.runs.asking.columns import outcomes_of
from jevboard.evals.outcomes import Outcomes


def open_outcomes(session: Session, run: Run) -> Outcomes:
    """Leave out the sealed rows even once they are opened, so that all wordings are compared on the same rows."""
    return outcomes_without(seal_of(session, run.dataset_id), outcomes_of(session, run))
