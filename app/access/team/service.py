"""Changing a user, and with them the tokens that they made."""

from sqlalchemy.orm import Session

from app.access.accounts import memberships, users
from app.access.team.schemas import UserChange
from app.access.tokens.service import revoke_token
from app.core.db.tables.accounts import User
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict


def change_user(session: Session, actor: Actor, user: User, change: UserChange) -> User:
    users.lock_to_grant(session, actor)
    limiting = "projects" in change.model_fields_set
    projects = change.projects if limiting else user.projects
    if projects is not None and change.role == "admin":
        raise Conflict(
            "An admin of the server cannot be limited to projects. Make them an admin in each, or lift the limit."
        )
    if projects is not None and change.role and not limiting:
        raise Conflict(f"{user.email} has a role in each of some projects. Change those, or lift the limit.")
    role = (
        users.own_role(change.role or user.role, projects)
        if change.role or (limiting and projects is not None)
        else None
    )
    users.set_access(session, actor, user, role, change.disabled)
    if limiting:
        memberships.limit(session, actor, user, memberships.limits_from(session, actor, change.projects))
    if change.disconnect_sso:
        users.disconnect(session, actor, user)
    for token in user.active_tokens if change.revoke_tokens else ():
        revoke_token(session, actor, token)
    return user
