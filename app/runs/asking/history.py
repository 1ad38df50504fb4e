"""A run and the runs that rescored it are one line, of which pages show the latest."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session, aliased, object_session, selectinload

from app.core.db.tables.runs import Run, RunStatus

_SHOWN = 20


@dataclass(frozen=True)
class History:
    """`first` is the oldest run of the line that is left. `recent` are its newest, the latest first."""

    first: Run
    recent: list[Run]
    rescores: int

    @property
    def latest(self) -> Run:
        return next((run for run in self.recent if run.status == RunStatus.DONE), self.recent[0])


def latest_of_each_line() -> ColumnElement[bool]:
    """Leaves out a run once a later one of its line is done."""
    later = aliased(Run)
    line = later.origin_id == func.coalesce(Run.origin_id, Run.id)
    return ~exists().where(line, later.id > Run.id, later.status == RunStatus.DONE)


def line_of(run: Run) -> ColumnElement[bool]:
    first = run.origin_id or run.id
    return ((Run.id == first) | (Run.origin_id == first)) & ~Run.hidden


def history_of(run: Run) -> History | None:
    """None for a run that is alone in its line. The run must be in a session."""
    session = object_session(run)
    assert isinstance(session, Session)
    line = select(Run).where(line_of(run)).options(selectinload(Run.dataset_version))
    recent = session.scalars(line.order_by(Run.id.desc()).limit(_SHOWN)).all()
    if len(recent) < 2:
        return None
    rescores = session.scalar(select(func.count()).where(line_of(run), Run.origin_id.is_not(None))) or 0
    return History(session.scalars(line.order_by(Run.id).limit(1)).one(), list(recent), rescores)
