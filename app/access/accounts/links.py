"""One-time links: the first admin's, invitations and password resets. The server sends no mail; people pass them on."""

import secrets
from datetime import timedelta

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from app.access.accounts import memberships, passwords, users
from app.core.db.tables.accounts import Link, LinkPurpose, Role, User
from app.core.db.tables.base import now
from app.core.kit.actors import COMMAND_LINE, Actor, digest, log_activity
from app.core.kit.errors import Conflict, NotFound
from app.core.kit.inputs import validate
from app.core.kit.lookup import by_id
from app.core.kit.urls import absolute_url

PATH = "/welcome"
LIFETIMES = {
    LinkPurpose.SETUP: timedelta(days=7),
    LinkPurpose.INVITATION: timedelta(days=7),
    LinkPurpose.RESET: timedelta(days=1),
    LinkPurpose.SIGN_IN: timedelta(minutes=15),
}


def first_admin_link(session: Session) -> str | None:
    """Make a link for the first admin, while no user exists.

    Links that other processes printed work until one is used.
    """
    users.lock_team(session)
    return None if users.any_user(session) else _issue(session, COMMAND_LINE, LinkPurpose.SETUP, None, Role.ADMIN)[1]


def invite(session: Session, actor: Actor, new: users.Invitation) -> tuple[Link, str]:
    users.lock_to_grant(session, actor)
    users.refuse_member(session, new.email)
    limits = memberships.limits_from(session, actor, new.projects)
    log_activity(session, actor, "user.invited", f"{new.email}, with {memberships.in_words(new.role, new.projects)}")
    role = users.own_role(new.role, new.projects)
    link, address = _issue(session, actor, LinkPurpose.INVITATION, new.email, role)
    link.limits = limits
    return link, address


def reset_link(session: Session, actor: Actor, user: User) -> tuple[Link, str]:
    """Make a link that sets a user's password. The old password works until the link is used."""
    passwords.require_allowed()
    return _way_in(session, actor, user, LinkPurpose.RESET)


def sign_in_link(session: Session, user: User) -> tuple[Link, str]:
    """Make a link that signs a user in, for when the provider fails and passwords are off. Only a command makes one."""
    return _way_in(session, COMMAND_LINE, user, LinkPurpose.SIGN_IN)


def _way_in(session: Session, actor: Actor, user: User, purpose: LinkPurpose) -> tuple[Link, str]:
    users.lock_to_grant(session, actor)
    if user.disabled:
        raise Conflict(f"{user.email} is disabled. Enable the account first.")
    log_activity(session, actor, f"user.{purpose}_link_made", user.email)
    return _issue(session, actor, purpose, user.email, user.role)


def _issue(session: Session, actor: Actor, purpose: LinkPurpose, email: str | None, role: Role) -> tuple[Link, str]:
    session.execute(delete(Link).where(Link.expires_at <= now()))
    if email:
        session.execute(delete(Link).where(Link.email == email))
    key = secrets.token_urlsafe(32)
    expiry = now() + LIFETIMES[purpose]
    link = Link(purpose=purpose, digest=digest(key), email=email, role=role, author=actor.name, expires_at=expiry)
    session.add(link)
    session.flush()
    # The key goes in the query, which is never logged.
    return link, absolute_url(PATH, key=key)


def waiting(*purposes: LinkPurpose) -> Select[Link]:
    return select(Link).where(Link.purpose.in_(purposes), Link.expires_at > now()).order_by(Link.id.desc())


def find_waiting(session: Session, purpose: LinkPurpose, link_id: int) -> Link:
    link = by_id(session, Link, link_id)
    if link is None or link.purpose != purpose or link.email is None or link.expires_at <= now():
        raise NotFound(f"There is no {purpose} {link_id}.")
    return link


def withdraw(session: Session, actor: Actor, purpose: LinkPurpose, link_id: int) -> Link:
    users.lock_team(session)
    link = find_waiting(session, purpose, link_id)
    log_activity(session, actor, f"user.{purpose}_withdrawn", link.email or "")
    session.delete(link)
    return link


def open_link(session: Session, key: str) -> Link:
    link = session.scalar(select(Link).where(Link.digest == digest(key), Link.expires_at > now()))
    if link is None:
        raise NotFound("This link has been used or has expired. Sign in, or ask an admin for a new one.")
    return link


def use_link(session: Session, key: str, email: str, password: str) -> User:
    """Create the account, reset its password, or only find it. `email` is read for the first admin alone."""
    link = open_link(session, key)
    if link.purpose == LinkPurpose.SIGN_IN:
        users.lock_team(session)
        user = users.find_by_email(session, link.email or "")
        session.delete(open_link(session, key))
        log_activity(session, Actor(user.email, user.role), "user.signed_in_by_link", user.email)
        return user
    new = validate(users.NewUser, {"email": link.email or email, "role": link.role})
    password_hash = passwords.hash_new(password)
    users.lock_team(session)
    # Someone else may have used it during the hashing, which is too slow to do under the lock.
    if open_link(session, key).purpose != LinkPurpose.RESET:
        return users.create_user(session, Actor(new.email, Role(new.role)), new, password_hash, link.limits)
    user = users.find_by_email(session, new.email)
    users.set_password(session, user, password_hash)
    log_activity(session, Actor(user.email, user.role), "user.password_reset", user.email)
    return user
