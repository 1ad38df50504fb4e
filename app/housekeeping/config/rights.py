"""A caller's role in each of many projects. Other requests enter one project, and need no such table."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Role
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor


class Rights:
    def __init__(self, session: Session, actor: Actor) -> None:
        self._actor = actor
        self._projects = {
            role: set(session.scalars(select(Project.id).where(actor.seeing(Project.id, role))))
            for role in (Role.EDITOR, Role.ADMIN)
        }

    def allow(self, role: Role, project: Project | None) -> bool:
        """Say whether the caller has a role in a project, or with None on the whole server."""
        within = project.id in self._projects[role] if project else not self._actor.limited
        return within and self._actor.can(role)
