"""From the provider's claims to a user: who may come in, as whom, and with what role."""

from datetime import timedelta
from typing import get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.access.accounts import links, passwords, users
from app.access.sso.claims import Claims
from app.core.db.tables.accounts import Link, LinkPurpose, Role, RoleSource, User
from app.core.kit.actors import Actor, highest, log_activity
from app.core.kit.errors import Conflict, Forbidden
from app.core.kit.inputs import validate
from app.core.settings import UserRole, settings

# Short, since the provider says that someone has left only by refusing their next sign-in.
LIFETIME = timedelta(hours=24)
PROVIDER = Actor("single sign-on", Role.ADMIN)


def user_for(session: Session, claims: Claims, *, key: str = "", connecting: int | None = None) -> User:
    """Find or create the user with this identity.

    `key` is that of the one-time link that they came by. `connecting` is a signed-in user who claims the identity.
    """
    issuer, subject = claims.sent["iss"], claims.sent["sub"]
    _require_allowed(claims)
    users.lock_team(session)
    user = session.scalar(select(User).where(User.issuer == issuer, User.subject == subject))
    if connecting and user and user.id != connecting:
        raise Conflict(f"That identity already signs in as {user.email}.")
    if user is None:
        user = users.find_user(session, connecting) if connecting else _first_time(session, claims, key)
        if user.issuer == issuer:
            raise Conflict(f"{user.email} belongs to another identity at this provider. An admin can disconnect that.")
        user.issuer, user.subject = issuer, subject
        log_activity(session, PROVIDER, "user.sso_connected", user.email)
    if user.disabled:
        raise Forbidden("This account is disabled. Ask an admin to enable it.")
    _follow_role_claim(session, user, claims)
    return user


def _require_allowed(claims: Claims) -> None:
    domains, groups = _listed(settings().oidc_domains.lower()), _listed(settings().oidc_groups)
    theirs = claims.values(settings().oidc_groups_claim)
    if (domains or groups) and claims.verified_domain not in domains and groups.isdisjoint(theirs or ()):
        ways = ["a verified email address in an allowed domain"] * bool(domains) + ["an allowed group"] * bool(groups)
        said = [f"The provider signed you in, but this server takes {' or '.join(ways)}."]
        if domains and not claims.verified_email:
            said.append("The provider does not vouch for your address.")
        if groups and theirs is None:
            said.append(claims.why_absent(settings().oidc_groups_claim))
        raise Forbidden(" ".join([*said, "Ask an admin."]))


def _first_time(session: Session, claims: Claims, key: str) -> User:
    """Find or make the user for a new identity.

    Its email address leads to an account or an invitation only if the provider has verified it.
    """
    chosen, verified = settings(), claims.verified_email
    invited = links.waiting(LinkPurpose.INVITATION).where(Link.email == verified)
    link = links.open_link(session, key) if key else session.scalar(invited)
    if link and link.purpose not in (LinkPurpose.SETUP, LinkPurpose.INVITATION):
        raise Forbidden("This link does not create an account.")
    email = (link and link.email) or claims.sent.get("email")
    if not isinstance(email, str):
        raise Forbidden("The provider gave no email address. An admin can send you an invitation link instead.")
    if (user := users.user_with(session, email)) and user.email == verified:
        return user
    if user:
        raise Conflict(
            f"{user.email} has an account, and the provider has not verified that the address is yours. "
            "Sign in another way, and connect single sign-on under Account."
        )
    if not link and session.scalar(
        links.waiting(LinkPurpose.INVITATION).where(Link.email == users.normal_email(email))
    ):
        raise Conflict("The provider has not verified that this address is yours. Open your invitation link instead.")
    if link:
        role, limits, source = link.role, link.limits, RoleSource.JEVBOARD
    elif claimed := _claimed_role(claims):
        role, limits, source = claimed, None, RoleSource.CLAIM
    else:
        # Anybody can have an identity at a public provider, so without a word in their favour they see no project.
        limits, source = None if chosen.oidc_domains or chosen.oidc_groups else [], RoleSource.DEFAULT
        role = users.own_role(chosen.oidc_default_role, None if limits is None else {})
    if role != Role.ADMIN and not users.any_user(session):
        raise Forbidden("This server has no admin yet. Open the link that it printed when it started.")
    new = validate(users.NewUser, {"email": email, "role": role})
    user = users.create_user(session, PROVIDER, new, passwords.unusable(), limits)
    user.role_source = source
    return user


def _follow_role_claim(session: Session, user: User, claims: Claims) -> None:
    """Give a user the role that the claim names, or take back one that it gave before and names no longer."""
    name, default = settings().oidc_role_claim, Role(settings().oidc_default_role)
    if not name:
        if user.role_source == RoleSource.CLAIM:
            user.role_source = RoleSource.JEVBOARD
        return
    confined_here = user.limited or (user.role, user.role_source) == (Role.LABELER, RoleSource.JEVBOARD)
    claimed = _claimed_role(claims)
    if confined_here or (user is users.last_admin(session) and claimed != Role.ADMIN):
        return
    if claimed:
        users.set_access(session, PROVIDER, user, claimed, None, RoleSource.CLAIM)
    elif user.role_source == RoleSource.CLAIM and highest([default, user.role]) != default:
        # Providers leave out a claim that is empty, and also one that is set up wrongly. Guessing the first would
        # demote people by accident, and guessing the second would leave them a role that was withdrawn.
        if claims.values(name) is None:
            raise Forbidden(
                f"{claims.why_absent(name)} Your {user.role} role came from that claim, so it cannot be confirmed. "
                "An admin can mend that at the provider, or set your role under Admin → Team."
            )
        users.set_access(session, PROVIDER, user, default, None, RoleSource.DEFAULT)


def _claimed_role(claims: Claims) -> Role | None:
    """Find the highest role that the claim names. Without a table of its values, they are the roles' own names."""
    chosen = settings()
    roles = chosen.oidc_roles or {role: role for role in get_args(UserRole)}
    return highest(
        [Role(roles[value]) for value in claims.values(chosen.oidc_role_claim or "") or () if value in roles]
    )


def _listed(setting: str) -> set[str]:
    return {part.strip() for part in setting.split(",")} - {""}
