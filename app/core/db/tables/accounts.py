"""Who may do what, and what they did. Secrets are stored as digests alone."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import NEW_IDS, JsonText, OneOf, ProjectRecord, Record, now
from app.core.db.tables.projects import Project


class Role(StrEnum):
    """Each may do all that those before it may, but a viewer sends no decisions, and a labeler only works on queues."""

    READER = "reader"
    SERVICE = "service"
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"
    LABELER = "labeler"


class RoleSource(StrEnum):
    """Where a user's role comes from: an admin or an invitation, the provider's claim, or the default for sign-on."""

    JEVBOARD = "jevboard"
    CLAIM = "claim"
    DEFAULT = "default"


class LinkPurpose(StrEnum):
    SETUP = "setup"
    INVITATION = "invitation"
    RESET = "reset"
    SIGN_IN = "sign_in"


class TokenStatus(StrEnum):
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


NO_PASSWORD = "!"  # what a `password_hash` starts with that no password matches


class User(Record):
    """A person with an account. A `limited` user has only the roles of their memberships, and `role` follows those."""

    __tablename__ = "users"
    __table_args__ = (Index(None, "issuer", "subject", unique=True), NEW_IDS)

    email: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    role: Mapped[Role] = mapped_column(OneOf(Role))
    role_source: Mapped[RoleSource] = mapped_column(
        OneOf(RoleSource), default=RoleSource.JEVBOARD, server_default="jevboard"
    )
    disabled: Mapped[bool] = mapped_column(default=False)
    signed_in_at: Mapped[datetime | None]
    limited: Mapped[bool] = mapped_column(default=False, server_default=false())
    # Who they are to an OpenID provider.
    issuer: Mapped[str | None]
    subject: Mapped[str | None]

    memberships: Mapped[list["Membership"]] = relationship(cascade="all, delete-orphan")
    tokens: Mapped[list["Token"]] = relationship(
        primaryjoin="User.id == foreign(Token.owner_id)", order_by="Token.id", viewonly=True
    )

    @property
    def active_tokens(self) -> list["Token"]:
        return [token for token in self.tokens if token.status == TokenStatus.ACTIVE]

    @property
    def has_password(self) -> bool:
        return not self.password_hash.startswith(NO_PASSWORD)

    @property
    def single_sign_on(self) -> bool:
        return self.subject is not None

    @property
    def projects(self) -> dict[str, Role] | None:
        """Their role by slug, if they are limited."""
        held = sorted((one.project.slug, one.role) for one in self.memberships if not one.project.hidden)
        return dict(held) if self.limited else None


class Membership(ProjectRecord):
    __tablename__ = "memberships"
    __table_args__ = (UniqueConstraint("user_id", "project_id"), NEW_IDS)

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    role: Mapped[Role] = mapped_column(OneOf(Role))

    project: Mapped[Project] = relationship(lazy="joined")


class Login(Record):
    __tablename__ = "logins"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    digest: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]


class Link(Record):
    """A one-time link that sets a password, or signs in without one. It is deleted when used."""

    __tablename__ = "links"

    purpose: Mapped[LinkPurpose] = mapped_column(OneOf(LinkPurpose))
    digest: Mapped[str] = mapped_column(unique=True)
    email: Mapped[str | None]
    role: Mapped[Role] = mapped_column(OneOf(Role))
    author: Mapped[str]
    expires_at: Mapped[datetime]
    # What an invitation is limited to: a `project` id, its `slug` and a `role` for each.
    limits: Mapped[list[dict[str, Any]] | None] = mapped_column(JsonText)

    @property
    def projects(self) -> dict[str, Role] | None:
        return None if self.limits is None else {one["slug"]: Role(one["role"]) for one in self.limits}


class PasswordAttempt(Record):
    """A password that was wrong, or is being checked, counted against one allowance."""

    __tablename__ = "password_attempts"

    allowance: Mapped[str] = mapped_column(index=True)


class Token(Record):
    __tablename__ = "tokens"

    name: Mapped[str]
    role: Mapped[Role] = mapped_column(OneOf(Role))
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"))
    digest: Mapped[str] = mapped_column(unique=True)
    prefix: Mapped[str]
    author: Mapped[str]
    # The user who made it, in person or through another token. Users are never deleted.
    owner_id: Mapped[int | None]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]

    project: Mapped[Project | None] = relationship(lazy="joined")

    @property
    def label(self) -> str:
        """Its name with the start of its secret, since tokens may share a name."""
        return f"{self.name} ({self.prefix}…)"

    @property
    def project_slug(self) -> str | None:
        return self.project.slug if self.project else None

    @property
    def status(self) -> TokenStatus:
        if self.revoked_at:
            return TokenStatus.REVOKED
        return TokenStatus.EXPIRED if self.expires_at and self.expires_at <= now() else TokenStatus.ACTIVE


class ActivityEntry(Record):
    """A line of the activity log. It names its project by slug, so that it outlives the project."""

    __tablename__ = "audit_entries"

    actor: Mapped[str]
    action: Mapped[str]
    project: Mapped[str | None]
    detail: Mapped[str]
