"""Reading the audit log. Features write to it with `app.kit.actors.audit`."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.db.tables.accounts import AuditEntry


@dataclass(frozen=True)
class AuditFilter:
    """Each is an exact value; blank means any."""

    actor: str = ""
    action: str = ""
    project: str = ""


Filtered = Annotated[AuditFilter, Depends()]


def listed_entries(wanted: AuditFilter) -> Select[AuditEntry]:
    given = {name: value for name, value in vars(wanted).items() if value}
    return select(AuditEntry).filter_by(**given).order_by(AuditEntry.id.desc())


def choices(session: Session, wanted: AuditFilter) -> dict[str, list[str]]:
    """The values that each filter can take, and the one that it has."""
    return {
        name: sorted(filter(None, {value, *session.scalars(select(getattr(AuditEntry, name)).distinct())}))
        for name, value in vars(wanted).items()
    }
