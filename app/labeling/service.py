"""Correcting a label from a run."""

from typing import Any

from sqlalchemy.orm import Session

from app.datasets.corrections import correct_label
from app.datasets.rows import label_fit
from app.db.tables.runs import Run
from app.kit.actors import Actor
from app.kit.errors import Conflict, Refusal
from app.kit.inputs import Body, Name
from app.rows.misses import labeled_row
from app.runs import service
from app.runs.tasks import work_to_the_end

_RESCORED_AT_ONCE = 10_000  # rows; a longer run is left to the worker


class Relabel(Body):
    question: str
    label: str | bool | int | float | dict[str, Any] | list[Any]
    reason: Name


def relabel(session: Session, actor: Actor, run: Run, position: int, change: Relabel) -> Run:
    """Make a new version of the run's dataset, and rescore the run on it. It commits."""
    version = service.rows_of(run)
    row = labeled_row(session, run, position, change.question)
    gold = label_fit(version, run.questions).apply({change.question: change.label}).get(change.question)
    if gold is None:
        raise Refusal("Give the right label.")
    if gold == row.labels[change.question]:
        raise Conflict("The row has that label already.")
    corrected = correct_label(
        session, actor, version.dataset, position, change.question, gold, change.reason, run.questions
    )
    rescored = service.rescore(session, actor, run, corrected)
    session.commit()
    if run.rows <= _RESCORED_AT_ONCE:
        work_to_the_end(rescored.id)
        session.refresh(rescored)
    return rescored
