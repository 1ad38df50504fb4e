"""Correcting a label from a run, or giving a row its first."""

from sqlalchemy.orm import Session

from app.datasets.corrections import correct_label
from app.datasets.rows import label_fit
from app.db.tables.runs import Run
from app.kit.actors import Actor
from app.kit.errors import Conflict, Refusal
from app.labeling.rescoring import rescore
from app.labeling.schemas import Relabel
from app.rows.misses import asked_row
from app.runs.service import rows_of


def relabel(session: Session, actor: Actor, run: Run, position: int, change: Relabel) -> Run:
    """Make a new version of the run's dataset, and rescore the run on it."""
    version = rows_of(run)
    row = asked_row(session, run, position, change.question)
    gold = label_fit(version, run.questions).apply({change.question: change.label}).get(change.question)
    if gold is None:
        raise Refusal("Give the right label.")
    if gold == row.labels.get(change.question):
        raise Conflict("The row has that label already.")
    corrected = correct_label(
        session, actor, version.dataset, position, change.question, gold, change.reason, run.questions
    )
    return rescore(session, actor, run, corrected)
