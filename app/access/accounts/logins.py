"""Signing in and out. A login is a random secret in a cookie, stored as a digest."""

import secrets
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.access.accounts import passwords, throttle, users
from app.access.accounts.schemas import PasswordChange
from app.core.db.tables.accounts import Login, User
from app.core.db.tables.base import now
from app.core.kit.actors import Actor, digest, log_activity
from app.core.kit.errors import Forbidden, Unauthenticated
from jevboard.errors import InputError

LIFETIME = timedelta(days=30)


def authenticate(session: Session, email: str, password: str, visitor: throttle.Visitor) -> User:
    user = _owner(session, email, password, visitor)
    if user is None:
        raise Unauthenticated("The email or the password is wrong.")
    if user.disabled:
        raise Forbidden("This account is disabled. Ask an admin to enable it.")
    return user


def change_password(session: Session, actor: Actor, change: PasswordChange, visitor: throttle.Visitor) -> User:
    """Change a user's own password, and end all of their logins."""
    if actor.user_id is None:
        raise Forbidden("A token has no password. Sign in as a user.")
    user = _owner(session, actor.name, change.current_password, visitor, change.new_password)
    if user is None:
        raise InputError("The current password is wrong.")
    log_activity(session, actor, "user.password_changed", user.email)
    return user


def _owner(
    session: Session, email: str, password: str, visitor: throttle.Visitor, replacement: str | None = None
) -> User | None:
    """Return the user if this is their password. The team is then locked, so that it is still theirs at the commit."""
    passwords.require_allowed()
    email = users.normal_email(email)
    user = users.user_with(session, email)
    stored = user.password_hash if user and user.has_password else None
    attempts = throttle.charge(session, throttle.allowances(email, user, visitor))
    if not passwords.matches(stored, password) or user is None:
        return None
    throttle.refund(session, attempts)
    new_hash = None if replacement is None else passwords.hash_new(replacement)
    users.lock_team(session)
    if user.password_hash != stored:
        return None
    if new_hash:
        users.set_password(session, user, new_hash)
    return user


def start_login(session: Session, user: User, previous: str | None, lifetime: timedelta) -> str:
    """Start a login with a new secret, so that a secret planted in the browser beforehand is worth nothing."""
    end_login(session, previous)
    session.execute(delete(Login).where(Login.expires_at <= now()))
    secret = secrets.token_urlsafe(32)
    session.add(Login(user_id=user.id, digest=digest(secret), expires_at=now() + lifetime))
    user.signed_in_at = now()
    return secret


def end_login(session: Session, secret: str | None) -> None:
    if secret:
        session.execute(delete(Login).where(Login.digest == digest(secret)))
