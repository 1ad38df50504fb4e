"""Which rows of a dataset, or of a run, are sealed."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets.rows import states_of
from app.db.tables.datasets import DatasetVersion
from app.db.tables.runs import Run
from app.db.tables.wordings import Seal
from app.runs.columns import outcomes_of
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.wordings import sealed


def seal_of(session: Session, dataset_id: int | None) -> Seal | None:
    """The one in force."""
    return session.scalar(select(Seal).where(Seal.dataset_id == dataset_id, Seal.lifted_at.is_(None)))


def sealed_positions(session: Session, version: DatasetVersion, seal: Seal | None) -> list[int]:
    if seal is None:
        return []
    chosen = sealed(states_of(session, version), seal.share, seal.salt)
    chosen[version.holes] = False
    positions: list[int] = np.flatnonzero(chosen).tolist()
    return positions


def open_outcomes(session: Session, run: Run) -> Outcomes:
    """Without the sealed rows, which a run from before the seal has."""
    outcomes, seal = outcomes_of(session, run), seal_of(session, run.dataset_id)
    return outcomes.take(~sealed(outcomes.state, seal.share, seal.salt)) if seal else outcomes
