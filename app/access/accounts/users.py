"""The team: its members, their roles, and the rule that one admin always remains."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session, selectinload

from app.access.accounts import memberships
from app.core.db.engine import lock_subject
from app.core.db.tables.accounts import Link, LinkPurpose, Login, Role, RoleSource, User
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict, Forbidden, NotFound
from app.core.kit.inputs import Body
from app.core.kit.lookup import by_id
from app.core.settings import UserRole, settings

ProjectRoles = Annotated[
    dict[str, UserRole] | None,
    Field(description="The only projects that they may reach, as `{slug: role}`. With null, `role` holds in all."),
]


def normal_email(typed: str) -> str:
    return typed.strip().lower()


def _is_email(typed: str) -> str:
    email = normal_email(typed)
    if len(email) > 254 or not email.isprintable() or not re.fullmatch(r"[^@\s]+@[^@\s]+", email):
        raise ValueError("use an address such as name@example.com")
    return email


Email = Annotated[str, AfterValidator(_is_email), Field(json_schema_extra={"format": "email"})]


class NewUser(Body):
    email: Email
    role: UserRole = "viewer"


class Invitation(NewUser):
    projects: ProjectRoles = None


def lock_team(session: Session) -> None:
    """Take the lock that every change to users and their links takes first."""
    lock_subject(session, "team")


def lock_to_grant(session: Session, actor: Actor) -> None:
    """Lock the team for a change that could let someone in. A token can make such a change only while its owner can."""
    lock_team(session)
    owner = session.get(User, actor.owner_id) if actor.owner_id else None
    if owner and (owner.disabled or owner.role != Role.ADMIN):
        raise Forbidden(f"This token was made by {owner.email}, who is no longer an admin. It cannot change access.")


def own_role(role: str, projects: Mapping[str, str] | None) -> Role:
    """Choose the role to store for someone who is given `role` everywhere, or else is limited to `projects`.

    A limited user's own role applies only once the limit is lifted. It is the least that fits their work, so that
    lifting the limit never hands out a role which nobody chose.
    """
    if projects is None:
        return Role(role)
    return Role.LABELER if set(projects.values()) == {Role.LABELER} else Role.VIEWER


def listed_users() -> Select[User]:
    with_their_own = selectinload(User.tokens), selectinload(User.memberships)
    return select(User).options(*with_their_own).order_by(User.disabled, User.email)


def any_user(session: Session) -> bool:
    return session.scalar(select(User.id).limit(1)) is not None


def find_user(session: Session, user_id: int) -> User:
    if user := by_id(session, User, user_id):
        return user
    raise NotFound(f"There is no user {user_id}.")


def user_with(session: Session, email: str) -> User | None:
    return session.scalar(select(User).where(User.email == normal_email(email)))


def find_by_email(session: Session, email: str) -> User:
    if user := user_with(session, email):
        return user
    raise NotFound(f"There is no user {email!r}.")


def refuse_member(session: Session, email: str) -> None:
    if user_with(session, email):
        raise Conflict(f"{email} already has an account. Change its role or reset its password instead.")


def create_user(
    session: Session, actor: Actor, new: NewUser, password_hash: str, limits: memberships.Limits | None = None
) -> User:
    lock_team(session)
    refuse_member(session, new.email)
    user = User(email=new.email, role=Role(new.role), password_hash=password_hash)
    session.add(user)
    session.execute(delete(Link).where((Link.purpose == LinkPurpose.SETUP) | (Link.email == new.email)))
    session.flush()
    log_activity(
        session, actor, "user.created", f"{user.email}, with the {user.role} role" if limits is None else user.email
    )
    memberships.limit(session, actor, user, limits)
    return user


def set_access(
    session: Session,
    actor: Actor,
    user: User,
    role: Role | None,
    disabled: bool | None,
    source: RoleSource = RoleSource.JEVBOARD,
) -> None:
    """Change a user's role, or disable or enable them. None leaves a thing as it is."""
    lock_to_grant(session, actor)
    source = source if role else user.role_source
    role = role or user.role
    disabled = user.disabled if disabled is None else disabled
    if user.role == Role.ADMIN and not user.disabled and (role != Role.ADMIN or disabled):
        if user is last_admin(session):
            raise Conflict(f"{user.email} is the last admin who can sign in. Make someone else an admin first.")
        for author in [user.email, *(f"{token.name} (token)" for token in user.tokens if token.role == Role.ADMIN)]:
            end_links_made_by(session, author)
    if role != user.role:
        log_activity(session, actor, "user.role_changed", f"{user.email}, from {user.role} to {role}")
    if disabled != user.disabled:
        log_activity(session, actor, "user.disabled" if disabled else "user.enabled", user.email)
    if disabled:
        _shut_out(session, user)
    user.role, user.role_source, user.disabled = role, source, disabled


def last_admin(session: Session) -> User | None:
    """Find the one admin that the server depends on, if there is no other. One who cannot sign in is no substitute."""
    admins = session.scalars(select(User).where(User.role == Role.ADMIN, ~User.disabled)).all()
    able = [admin for admin in admins if can_sign_in(admin)] or admins
    return able[0] if len(able) == 1 else None


def can_sign_in(user: User) -> bool:
    chosen = settings()
    return (chosen.takes_passwords and user.has_password) or (chosen.oidc_issuer is not None and user.single_sign_on)


def disconnect(session: Session, actor: Actor, user: User) -> None:
    """Forget who they are to the provider, and sign them out."""
    if user.single_sign_on:
        user.issuer = user.subject = None
        log_activity(session, actor, "user.sso_disconnected", user.email)
        _shut_out(session, user)


def end_links_made_by(session: Session, author: str) -> None:
    """End the links that someone made. Whoever stops being an admin has seen them, and could use one to come back."""
    session.execute(delete(Link).where(Link.author == author))


def set_password(session: Session, user: User, password_hash: str) -> None:
    user.password_hash = password_hash
    _shut_out(session, user)


def _shut_out(session: Session, user: User) -> None:
    session.execute(delete(Login).where(Login.user_id == user.id))
    session.execute(delete(Link).where(Link.email == user.email))
