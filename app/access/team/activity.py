"""Reading the audit log. Features write to it with `app.core.kit.actors.audit`."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from sqlalchemy import ColumnElement, Select, exists, select, true
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import ActivityEntry
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor
from app.core.kit.errors import Forbidden, NotFound
from app.core.kit.lookup import LARGEST_ID


@dataclass(frozen=True)
class ActivityFilter:
    """An entry must have exactly each of these values. A blank value matches every entry."""

    actor: str = ""
    action: str = ""
    project: str = ""


Filtered = Annotated[ActivityFilter, Depends()]


def _shown_to(actor: Actor) -> ColumnElement[bool]:
    """Select the entries that the caller may see.

    An earlier project may have had the same slug, so a project's entries are only those since it was made.
    """
    if actor.project_id is not None:
        raise Forbidden("This token is limited to one project.")
    theirs = (
        actor.seeing(Project.id),
        Project.slug == ActivityEntry.project,
        Project.created_at <= ActivityEntry.created_at,
    )
    return exists().where(*theirs) if actor.limited else true()


def find_entry(session: Session, actor: Actor, entry_id: int) -> ActivityEntry:
    shown = select(ActivityEntry).where(_shown_to(actor), ActivityEntry.id == entry_id)
    if not 0 <= entry_id <= LARGEST_ID or (entry := session.scalar(shown)) is None:
        raise NotFound(f"There is no audit entry {entry_id}.")
    return entry


def listed_entries(actor: Actor, wanted: ActivityFilter) -> Select[ActivityEntry]:
    given = {name: value for name, value in vars(wanted).items() if value}
    return select(ActivityEntry).filter_by(**given).where(_shown_to(actor)).order_by(ActivityEntry.id.desc())


def choices(session: Session, actor: Actor, wanted: ActivityFilter) -> dict[str, list[str]]:
    """List the values that each filter can take, including its present value."""
    return {
        name: sorted(
            filter(
                None, {value, *session.scalars(select(getattr(ActivityEntry, name)).where(_shown_to(actor)).distinct())}
            )
        )
        for name, value in vars(wanted).items()
    }
