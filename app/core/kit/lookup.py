"""From ids in a request to records that the caller may see. Another project's record is not found."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any, TypeVar

from anyio import Semaphore
from anyio.lowlevel import RunVar
from fastapi import Depends, Path, Request
from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.connections import budget
from app.core.db.tables.accounts import Role
from app.core.db.tables.base import ProjectRecord, Record
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.races import guarded_transaction, noun_of, rely_on

R = TypeVar("R", bound=Record)

LARGEST_ID = 2**31 - 1
Id = Annotated[int, Field(ge=0, le=LARGEST_ID)]


_request_slots: RunVar[Semaphore] = RunVar("request slots")


async def _slot() -> AsyncIterator[None]:
    """Wait, holding no thread, until few enough requests have a session that none can starve another."""
    if (slots := _request_slots.get(None)) is None:
        _request_slots.set(slots := Semaphore(budget().requests))
    async with slots:
        yield


def _session(request: Request, _: Annotated[None, Depends(_slot, scope="function")]) -> Iterator[Session]:
    with guarded_transaction() as session:
        request.state.session = session
        yield session


# The commit comes before the response is sent.
Db = Annotated[Session, Depends(_session, scope="function")]


def by_id(session: Session, kind: type[R], record_id: int) -> R | None:
    """Get a record by an id that a caller gave, which may be too large for the database."""
    return session.get(kind, record_id) if 0 <= record_id <= LARGEST_ID else None


def find(session: Session, kind: type[R], record_id: int, within: Project | Actor | int) -> R:
    """Find a record that is in a project, given itself or by its id, or that an actor may see.

    A record of no project, such as a webhook for all of them, is not there for an actor who is limited to some.
    """
    record = by_id(session, kind, record_id)
    project_id = getattr(record, "project_id", None)
    if isinstance(within, Actor):
        allowed = record is not None and within.enter(project_id)
    else:
        allowed = project_id == (within if isinstance(within, int) else within.id)
    project = session.get(Project, project_id) if allowed and project_id else None
    if record is None or not allowed or getattr(record, "hidden", False) or (project and project.hidden):
        where = "" if isinstance(within, Actor) else " in this project"
        raise NotFound(f"There is no {noun_of(kind)} {record_id}{where}.")
    rely_on(session, record)
    return record


def find_project(session: Session, slug: str, actor: Actor) -> Project:
    project = session.scalar(select(Project).where(Project.slug == slug, ~Project.hidden))
    if project is None or not actor.enter(project.id):
        raise NotFound(f"There is no project {slug!r}.")
    rely_on(session, project)
    return project


def visible_projects(actor: Actor) -> Select[Project]:
    return (
        select(Project).where(~Project.hidden, actor.seeing(Project.id, Role.VIEWER)).order_by(Project.name, Project.id)
    )


def project_of(session: Session, record: ProjectRecord) -> Project:
    if (project := session.get(Project, record.project_id)) is None:
        raise NotFound("The project has been deleted.")
    return project


def _project(request: Request, session: Db, slug: str) -> Project:
    request.state.project = project = find_project(session, slug, request.state.actor)
    return project


PathProject = Annotated[Project, Depends(_project)]


def from_path(kind: type[Record], parameter: str) -> Any:
    """Depend on the record whose id is the path parameter. Its project becomes the page's."""

    def load(request: Request, session: Db, record_id: Annotated[int, Path(alias=parameter)]) -> Any:
        record: Any = find(session, kind, record_id, request.state.actor)
        request.state.project = project_of(session, record) if record.project_id else None
        return record

    return Depends(load)
