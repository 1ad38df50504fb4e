"""Which runs each list shows.

A run and the runs that rescored it are one line, of which most lists show only the latest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import aliased, object_session, selectinload

from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunPurpose, RunStatus

_SHOWN = 20


class RunList(Enum):
    """A kind of list, with the purposes of the runs that it shows."""

    ALL = frozenset(RunPurpose)  # for the API and for comparing; the only list with runs that were rescored since
    CURRENT = ALL - {RunPurpose.TRIAL, RunPurpose.CANDIDATE}  # these are reached from the workbench and the candidates
    BY_PEOPLE = CURRENT - {RunPurpose.MONITOR}
    EXPERIMENTS = BY_PEOPLE - {RunPurpose.AUDIT}  # the rest are reached from their audit or monitor
    RANKED = BY_PEOPLE - {RunPurpose.SEALED}  # wordings are never chosen on the sealed rows
    TO_DRAW_FROM = frozenset(purpose for purpose in RunPurpose if not purpose.picks_rows)


@dataclass(frozen=True)
class History:
    """`first` is the oldest run of the line that is left. `recent` are its newest, the latest first."""

    first: Run
    recent: list[Run]
    rescores: int

    @property
    def latest(self) -> Run:
        return next((run for run in self.recent if run.status == RunStatus.DONE), self.recent[0])


def listed_runs(project: Project, which: RunList = RunList.CURRENT) -> Select[Run]:
    """Select the runs of a project that a list shows, newest first."""
    query = select(Run).where(Run.project_id == project.id, meant_for(which)).order_by(Run.id.desc())
    return query if which is RunList.ALL else query.where(latest_of_each_line())


def meant_for(which: RunList) -> ColumnElement[bool]:
    """Match the runs of any project that belong in a list, including those that were rescored since."""
    return Run.purpose.in_(sorted(which.value)) & ~Run.hidden


def latest_of_each_line() -> ColumnElement[bool]:
    """Match a run until a later one of its line is done."""
    later = aliased(Run)
    line = later.origin_id == func.coalesce(Run.origin_id, Run.id)
    return ~exists().where(line, later.id > Run.id, later.status == RunStatus.DONE)


def line_of(run: Run) -> ColumnElement[bool]:
    """Match the runs of this run's line."""
    first = run.origin_id or run.id
    return ((Run.id == first) | (Run.origin_id == first)) & ~Run.hidden


def rescored_lines(runs: Sequence[Run]) -> dict[int | None, tuple[Run, int]]:
    """Find the oldest run that is left of each rescored run's line, and count its rescores. The key is `origin_id`."""
    if not (origins := {run.origin_id for run in runs if run.origin_id}):
        return {}
    session = object_session(runs[0])
    assert session
    origin = func.coalesce(Run.origin_id, Run.id).label("origin")
    members = select(origin, func.min(Run.id).label("first"), func.count(Run.origin_id).label("rescores"))
    members = members.where(Run.id.in_(origins) | Run.origin_id.in_(origins), ~Run.hidden)
    lines = members.group_by(origin).having(func.count() > 1).subquery()
    found = session.execute(select(lines.c.origin, Run, lines.c.rescores).join(lines, Run.id == lines.c.first))
    return {origin_id: (first, rescores) for origin_id, first, rescores in found}


def history_of(run: Run) -> History | None:
    """Read a run's line, or return None if the run is alone in it. The run must be in a session."""
    session = object_session(run)
    assert session
    line = select(Run).where(line_of(run)).options(selectinload(Run.dataset_version))
    recent = session.scalars(line.order_by(Run.id.desc()).limit(_SHOWN)).all()
    for first, rescores in rescored_lines(recent).values():
        return History(first, list(recent), rescores)
    return None
