"""Why an answer missed. A note belongs to a state and a question, so it stays with the row across runs."""

from collections.abc import Collection

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core.db.engine import among, lock
from app.core.db.tables.runs import MissNote, Run
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound, Refusal
from app.core.kit.lookup import project_of
from app.data.datasets.sealed import sealed_row
from app.runs.asking.details import RowDetail, details_at
from app.runs.rows.schemas import MissReading


def labeled_row(session: Session, run: Run, position: int, qid: str) -> RowDetail:
    row = find_row(session, run, position)
    if qid not in row.labels:
        raise Refusal(f"The row has no label for {qid!r}. It has {', '.join(row.labels) or 'none'}.")
    return row


def asked_row(session: Session, run: Run, position: int, qid: str) -> RowDetail:
    if not run.unlabeled:
        return labeled_row(session, run, position, qid)
    if qid not in run.questions:
        raise Refusal(f"The run has no question {qid!r}. It has {', '.join(run.questions)}.")
    return find_row(session, run, position)


def find_row(session: Session, run: Run, position: int) -> RowDetail:
    if (row := details_at(session, run, [position]).get(position)) is None:
        raise NotFound(f"The run has no row at position {position}.")
    if row.sealed:
        raise sealed_row(position)
    return row


def note_miss(session: Session, actor: Actor, run: Run, position: int, reading: MissReading) -> None:
    """Replace the row's note on a question. No `kind` removes it."""
    row = labeled_row(session, run, position, reading.question)
    if reading.note and reading.kind is None:
        raise Refusal("Choose what kind of miss the note is about.")
    lock(session, project_of(session, run))
    place = {"project_id": run.project_id, "state_hash": row.state_hash, "question": reading.question}
    session.execute(delete(MissNote).filter_by(**place))
    if reading.kind:
        session.add(MissNote(**place, kind=reading.kind, note=reading.note, author=actor.name))


def notes_on(session: Session, run: Run, rows: Collection[RowDetail]) -> dict[tuple[str, str], MissNote]:
    """Find the notes on these rows, by state hash and question id."""
    states = {row.state_hash for row in rows}
    theirs = MissNote.project_id == run.project_id, among(MissNote.state_hash.expression, states)
    return {(note.state_hash, note.question): note for note in session.scalars(select(MissNote).where(*theirs))}
