"""Candidates in the background: once one's answers are in, its loosest gate is fixed and its queue is opened."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.runs import Run, RunStatus
from app.core.jobs.registry import GAVE_UP, Turn, reconciler, task
from app.monitoring.candidates.progress import fix_the_gate
from jevboard.errors import InputError

_ADVANCE = "candidates.advance"


@reconciler
def answered_candidates() -> list[Turn]:
    with transaction() as session:
        due = session.execute(_answered().with_only_columns(Candidate.id, Candidate.project_id))
        return [Turn(_ADVANCE, id_, f"candidates:{project_id}") for id_, project_id in due]


def give_up(candidate_id: int, why: str = GAVE_UP) -> None:
    with transaction() as session:
        if candidate := _still_due(session, candidate_id):
            candidate.error = why


@task(_ADVANCE, give_up)
def advance_candidate(candidate_id: int) -> None:
    try:
        with transaction() as session:
            if candidate := _still_due(session, candidate_id):
                fix_the_gate(session, candidate)
    except InputError as error:
        give_up(candidate_id, error.detail)


def _still_due(session: Session, candidate_id: int) -> Candidate | None:
    return session.scalar(_answered().where(Candidate.id == candidate_id))


def _answered() -> Select[Candidate]:
    waiting = Candidate.reach.is_(None), Candidate.error.is_(None), Run.status == RunStatus.DONE
    return select(Candidate).join(Run, Run.id == Candidate.asked_run_id).where(*waiting).order_by(Candidate.id)
