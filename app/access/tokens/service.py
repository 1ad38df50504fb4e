"""API tokens. A token is shown once, when it is made."""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.access.accounts.users import end_links_made_by, lock_team, lock_to_grant
from app.access.tokens.schemas import NewToken
from app.core.db.tables.accounts import Role, Token
from app.core.db.tables.base import now
from app.core.kit.actors import Actor, digest, log_activity
from app.core.kit.errors import NotFound
from app.core.kit.lookup import by_id, find_project

PREFIX = "jvb_"


def in_days(days: int | None) -> datetime | None:
    return None if days is None else now() + timedelta(days=days)


def issue_token(session: Session, actor: Actor, new: NewToken) -> tuple[Token, str]:
    """Make a token, and return it with its secret."""
    lock_to_grant(session, actor)
    project = find_project(session, new.project, actor) if new.project else None
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token(
        name=new.name,
        role=new.role,
        project_id=project.id if project else None,
        digest=digest(secret),
        prefix=secret[: len(PREFIX) + 4],
        author=actor.name,
        owner_id=actor.user_id or actor.owner_id,
        expires_at=new.expires_at,
    )
    session.add(token)
    session.flush()
    log_activity(session, actor, "token.created", f"{token.label}, with the {new.role} role", project)
    return token, secret


def listed_tokens() -> Select[Token]:
    return select(Token).order_by(Token.revoked_at.is_not(None), Token.id.desc())


def find_token(session: Session, token_id: int) -> Token:
    if token := by_id(session, Token, token_id):
        return token
    raise NotFound(f"There is no token {token_id}.")


def revoke_token(session: Session, actor: Actor, token: Token) -> Token:
    lock_team(session)
    if token.revoked_at is None:
        token.revoked_at = now()
        if token.role == Role.ADMIN:
            end_links_made_by(session, f"{token.name} (token)")
        log_activity(session, actor, "token.revoked", token.label, token.project)
    return token
