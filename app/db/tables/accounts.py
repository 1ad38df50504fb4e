"""Who may do what, and what they did. Secrets are stored as digests alone."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.tables.base import Record
from app.db.tables.projects import Project


class User(Record):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    role: Mapped[str]
    disabled: Mapped[bool] = mapped_column(default=False)
    signed_in_at: Mapped[datetime | None]


class Login(Record):
    __tablename__ = "logins"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    digest: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]


class Link(Record):
    """A one-time link that sets a password. It is deleted when used. `purpose` is `setup`, `invitation` or `reset`."""

    __tablename__ = "links"

    purpose: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    email: Mapped[str | None]
    role: Mapped[str]
    author: Mapped[str]
    expires_at: Mapped[datetime]


class PasswordAttempt(Record):
    """A password that was wrong, or is being checked, counted against one allowance."""

    __tablename__ = "password_attempts"

    allowance: Mapped[str] = mapped_column(index=True)


class Token(Record):
    __tablename__ = "tokens"

    name: Mapped[str]
    role: Mapped[str]
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"))
    digest: Mapped[str] = mapped_column(unique=True)
    prefix: Mapped[str]
    author: Mapped[str]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]

    project: Mapped[Project | None] = relationship(lazy="joined")


class AuditEntry(Record):
    """It names its project in words, so that it outlives it."""

    __tablename__ = "audit_entries"

    actor: Mapped[str]
    action: Mapped[str]
    project: Mapped[str | None]
    detail: Mapped[str]
