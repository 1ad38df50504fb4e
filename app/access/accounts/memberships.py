"""Limiting a user to some projects, with a role in each."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Membership, Role, User
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor, log_activity
from app.core.kit.lookup import find_project

Limits = list[dict[str, Any]]


def limits_from(session: Session, actor: Actor, roles: Mapping[str, str] | None) -> Limits | None:
    """Turn roles by slug into roles by project id, since a deleted project's slug is free for another."""
    if roles is None:
        return None
    return [
        {"project": find_project(session, slug, actor).id, "slug": slug, "role": roles[slug]} for slug in sorted(roles)
    ]


def in_words(role: str, projects: Mapping[str, str] | None) -> str:
    """Describe a user's access, in words that can follow "with" or "has"."""
    if projects is None:
        return f"the {role} role"
    return ", ".join(f"the {held} role in {slug}" for slug, held in projects.items()) or "no project"


def limit(session: Session, actor: Actor, user: User, limits: Limits | None) -> None:
    """Limit a user to some projects, or with None open all to them.

    Each project's log gets its own entry, which names no other project.
    """
    wanted = {one["project"]: Role(one["role"]) for one in limits or ()}
    if user.limited != (limits is not None):
        user.limited = limits is not None
        log_activity(session, actor, "user.limited" if user.limited else "user.unlimited", user.email)
    for held in list(user.memberships):
        role = wanted.pop(held.project_id, None)
        if role is None:
            log_activity(session, actor, "member.removed", user.email, held.project)
            user.memberships.remove(held)
        elif role != held.role:
            log_activity(
                session, actor, "member.role_changed", f"{user.email}, from {held.role} to {role}", held.project
            )
            held.role = role
    for project in session.scalars(select(Project).where(Project.id.in_(wanted), ~Project.hidden)).all():
        user.memberships.append(Membership(project=project, role=wanted[project.id]))
        log_activity(session, actor, "member.added", f"{user.email}, with the {wanted[project.id]} role", project)
