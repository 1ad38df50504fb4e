"""Who is acting: a signed-in user, a token or the command line."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.db.engine import engine, transaction
from app.db.tables.accounts import AuditEntry, Login, Role, Token, User
from app.db.tables.base import now
from app.db.tables.projects import Project

ROLES: tuple[str, ...] = tuple(role for role in Role if role != Role.LABELER)  # each above the last
LOGIN_COOKIE = "jevboard_login"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Actor:
    """`name` is what authors and the audit log show. `project_id` is set for a token limited to one project.

    `owner_id` is the user who made a token.
    """

    name: str
    role: Role
    user_id: int | None = None
    project_id: int | None = None
    owner_id: int | None = None
    token_id: int | None = None

    @property
    def key(self) -> str:
        """Tells actors apart, as names do not: two tokens may have the same."""
        return f"token {self.token_id}" if self.token_id else f"user {self.user_id}"

    @property
    def labels(self) -> bool:
        return self.role == Role.LABELER or self.can(Role.EDITOR)

    def can(self, role: str) -> bool:
        return self.role in ROLES[ROLES.index(role) :]

    def sees(self, project_id: int) -> bool:
        return self.project_id in (None, project_id)


COMMAND_LINE = Actor("command line", Role.ADMIN)


def digest(secret: str) -> str:
    """Tokens, logins and links are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Bearer:
    """Who a token acts as, and until when."""

    actor: Actor
    ends_at: datetime | None

    def current(self) -> Actor | None:
        return self.actor if self.ends_at is None or self.ends_at > now() else None


def bearers(*conditions: ColumnElement[bool]) -> dict[str, Bearer]:
    """Tokens, by their digests."""
    with engine().connect() as connection:
        return {
            token.digest: Bearer(
                Actor(f"{token.name} (token)", token.role, None, token.project_id, token.owner_id, token.id),
                _LONG_AGO if token.revoked_at else token.expires_at,
            )
            for token in connection.execute(select(Token.__table__).where(*conditions))
        }


def token_actor(secret: str) -> Actor | None:
    return next((bearer.current() for bearer in bearers(Token.digest == digest(secret)).values()), None)


def login_actor(secret: str) -> Actor | None:
    live = Login.expires_at > now(), ~User.disabled
    with transaction() as session:
        user = session.scalar(select(User).join(Login).where(Login.digest == digest(secret), *live))
    return Actor(user.email, user.role, user_id=user.id) if user else None


def audit(session: Session, actor: Actor, action: str, detail: str, project: Project | None = None) -> None:
    """Record a change in the transaction that makes it. `action` reads like `thresholds.published`."""
    session.add(AuditEntry(actor=actor.name, action=action, project=project.slug if project else None, detail=detail))
