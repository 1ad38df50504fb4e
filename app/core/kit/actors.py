"""Who is acting: a signed-in user, a token or the command line."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, false, select, true
from sqlalchemy.orm import Session

from app.core.db.engine import engine, transaction
from app.core.db.tables.accounts import ActivityEntry, Login, Membership, Role, Token, User
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.kit.errors import Forbidden

ROLES: tuple[str, ...] = tuple(role for role in Role if role not in (Role.SERVICE, Role.LABELER))  # each above the last
LOGIN_COOKIE = "jevboard_login"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def allows(held: str, needed: str) -> bool:
    """Say whether one role may do what another may. A service reads and sends decisions, as an editor also may."""
    if held == Role.SERVICE:
        return needed in (Role.READER, Role.SERVICE)
    return held in ROLES[ROLES.index(Role.EDITOR if needed == Role.SERVICE else needed) :]


def _may_label(role: Role) -> bool:
    return role == Role.LABELER or allows(role, Role.EDITOR)


@dataclass(frozen=True)
class Actor:
    """Whoever is acting. `name` is what authors and the activity log show.

    For a token, `owner_id` is the user who made it, and `project_id` the one project that it may be limited to.
    """

    name: str
    role: Role
    user_id: int | None = None
    project_id: int | None = None
    owner_id: int | None = None
    token_id: int | None = None

    @property
    def key(self) -> str:
        """What tells actors apart, as names do not: two tokens may have the same."""
        return f"token {self.token_id}" if self.token_id else f"user {self.user_id}"

    @property
    def labels(self) -> bool:
        return _may_label(self.role)

    def can(self, role: str) -> bool:
        return allows(self.role, role)

    @property
    def limited(self) -> bool:
        return self.project_id is not None

    @property
    def roles(self) -> Collection[Role]:
        """The roles that they have in any project."""
        return (self.role,)

    def can_somewhere(self, role: str) -> bool:
        return any(allows(held, role) for held in self.roles)

    def sees(self, project_id: int | None) -> bool:
        return self.project_id in (None, project_id)

    def seeing(self, project_id: SQLColumnExpression[Any], role: Role | None = None) -> ColumnElement[bool]:
        """Match the projects that they see, as a condition on a column. A `role` keeps those where they have it."""
        return true() if self.project_id is None else project_id == self.project_id

    def labeling(self, project_id: SQLColumnExpression[Any]) -> ColumnElement[bool]:
        """Match the projects in which they may label, as a condition on a column."""
        return self.seeing(project_id) if self.labels else false()

    def enter(self, project_id: int | None) -> bool:
        """Say whether they may use a project. Every look-up of a project, or of a record in one, comes through here."""
        return self.sees(project_id)


class Member(Actor):
    """A user who is limited to some projects, for the length of one request.

    They see the projects in which their role is among those that the route has `admitted`. Their `role` is their
    highest until the request enters a project, and from then on the one that they have there.
    """

    def __init__(self, name: str, user_id: int, held: Mapping[int, Role]) -> None:
        super().__init__(name, highest(held.values()) or Role.VIEWER, user_id)
        self._held, self._entered = held, False
        self.admitted: Collection[Role] = tuple(Role)

    @property
    def limited(self) -> bool:
        return True

    @property
    def roles(self) -> Collection[Role]:
        return set(self._held.values()) or (self.role,)

    def sees(self, project_id: int | None) -> bool:
        return self._held.get(project_id or 0) in self.admitted

    def seeing(self, project_id: SQLColumnExpression[Any], role: Role | None = None) -> ColumnElement[bool]:
        seen = [one for one, held in self._held.items() if self.sees(one) and (role is None or allows(held, role))]
        return project_id.in_(seen)

    def labeling(self, project_id: SQLColumnExpression[Any]) -> ColumnElement[bool]:
        return project_id.in_([one for one, held in self._held.items() if _may_label(held)])

    def enter(self, project_id: int | None) -> bool:
        if (role := self._held.get(project_id or 0)) is None:
            return False
        if role not in self.admitted:
            raise Forbidden(f"{self.name} has the {role} role in this project, which does not allow this.")
        if not self._entered:
            self._entered = True
            object.__setattr__(self, "role", role)  # other actors are frozen, since requests share them
        return True


def highest(roles: Collection[Role]) -> Role | None:
    return max(roles, key=lambda role: ROLES.index(role) if role in ROLES else -1, default=None)


COMMAND_LINE = Actor("command line", Role.ADMIN)


def digest(secret: str) -> str:
    """Hash the secret of a token, a login or a link. These are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Bearer:
    """Who a token acts as, and until when."""

    actor: Actor
    ends_at: datetime | None

    def current(self) -> Actor | None:
        return self.actor if self.ends_at is None or self.ends_at > now() else None


def bearers(*conditions: ColumnElement[bool]) -> dict[str, Bearer]:
    """Read the tokens that meet the conditions, by their digests."""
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
        if user and user.limited:
            held = select(Membership.project_id, Membership.role).where(Membership.user_id == user.id)
            return Member(user.email, user.id, dict(session.execute(held).all()))
    return Actor(user.email, user.role, user_id=user.id) if user else None


def log_activity(session: Session, actor: Actor, action: str, detail: str, project: Project | None = None) -> None:
    """Record a change in the transaction that makes it. `action` reads like `thresholds.published`."""
    session.add(
        ActivityEntry(actor=actor.name, action=action, project=project.slug if project else None, detail=detail)
    )
