"""Changing a user, and with them the tokens that they made."""

from sqlalchemy.orm import Session

from app.accounts import users
from app.db.tables.accounts import Role, User
from app.kit.actors import Actor
from app.team.schemas import UserChange
from app.tokens.service import revoke_token


def change_user(session: Session, actor: Actor, user: User, change: UserChange) -> User:
    role = Role(change.role) if change.role else None
    users.set_access(session, actor, user, role, change.disabled)
    for token in user.active_tokens if change.revoke_tokens else ():
        revoke_token(session, actor, token)
    return user
