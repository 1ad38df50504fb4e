"""API tokens. A token is shown once, when it is made."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.accounts.records import by_id
from app.accounts.users import end_links_made_by, lock_team
from app.db.tables.accounts import Token
from app.db.tables.base import now
from app.db.tables.projects import Project
from app.kit.actors import Actor, Role, audit, digest
from app.kit.inputs import Body, Name
from app.kit.lookup import find_project

PREFIX = "jvb_"
MOST_DAYS = 36500

Status = Literal["active", "expired", "revoked"]


def _in_future(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not now() < moment <= now() + timedelta(days=MOST_DAYS):
        raise ValueError("use a time in the next 100 years, or leave it out for a token that never expires")
    return moment.astimezone(UTC)


class NewToken(Body):
    name: Name
    role: Role
    project: Name | None = Field(None, description="The slug of the one project that it may reach.")
    expires_at: Annotated[datetime, AfterValidator(_in_future)] | None = Field(None, description="UTC, if no zone.")


def in_days(days: int | None) -> datetime | None:
    return None if days is None else now() + timedelta(days=days)


def issue_token(session: Session, actor: Actor, new: NewToken) -> tuple[Token, str]:
    project = find_project(session, new.project, actor) if new.project else None
    return create_token(session, actor, new.name, new.role, project, new.expires_at)


def create_token(
    session: Session,
    actor: Actor,
    name: str,
    role: Role,
    project: Project | None = None,
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token(
        name=name,
        role=role,
        project_id=project.id if project else None,
        digest=digest(secret),
        prefix=secret[: len(PREFIX) + 4],
        author=actor.name,
        expires_at=expires_at,
    )
    session.add(token)
    session.flush()
    audit(session, actor, "token.created", f"{name} ({token.prefix}…), with the {role} role", project)
    return token, secret


def listed_tokens() -> Select[Token]:
    return select(Token).order_by(Token.revoked_at.is_not(None), Token.id.desc())


def find_token(session: Session, token_id: int) -> Token:
    return by_id(session, Token, token_id, "token")


def revoke_token(session: Session, actor: Actor, token: Token) -> Token:
    lock_team(session)
    if token.revoked_at is None:
        token.revoked_at = now()
        if token.role == "admin":
            end_links_made_by(session, f"{token.name} (token)")
        audit(session, actor, "token.revoked", f"{token.name} ({token.prefix}…)", token.project)
    return token


def status_of(token: Token) -> Status:
    if token.revoked_at:
        return "revoked"
    return "expired" if token.expires_at and token.expires_at <= now() else "active"
