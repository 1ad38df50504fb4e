"""From the provider's claims to a user: who may come in, as whom, and with what role."""

from datetime import timedelta
from typing import Any, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.accounts import links, passwords, users
from app.db.tables.accounts import Link, LinkPurpose, Role, User
from app.kit.actors import Actor, audit, highest
from app.kit.errors import Conflict, Forbidden
from app.kit.inputs import validate
from app.settings import UserRole, settings

# Short, since the provider says that someone has left only by refusing their next sign-in.
LIFETIME = timedelta(hours=24)
PROVIDER = Actor("single sign-on", Role.ADMIN)

Claims = dict[str, Any]


def user_for(session: Session, claims: Claims, *, key: str = "", connecting: int | None = None) -> User:
    """`key` is that of the one-time link that they came by. `connecting` is a signed-in user who claims it."""
    _require_allowed(claims)
    users.lock_team(session)
    user = session.scalar(select(User).where(User.issuer == claims["iss"], User.subject == claims["sub"]))
    if connecting and user and user.id != connecting:
        raise Conflict(f"That identity already signs in as {user.email}.")
    if user is None:
        user = users.find_user(session, connecting) if connecting else _first_time(session, claims, key)
        if user.issuer == claims["iss"]:
            raise Conflict(f"{user.email} belongs to another identity at this provider. An admin can disconnect that.")
        user.issuer, user.subject = claims["iss"], claims["sub"]
        audit(session, PROVIDER, "user.sso_connected", user.email)
    if user.disabled:
        raise Forbidden("This account is disabled. Ask an admin to enable it.")
    if settings().oidc_role_claim and not user.limited and not users.is_last_admin(session, user):
        users.set_access(session, PROVIDER, user, _claimed_role(claims) or Role(settings().oidc_default_role), None)
    return user


def _require_allowed(claims: Claims) -> None:
    domains, groups = _listed(settings().oidc_domains.lower()), _listed(settings().oidc_groups)
    in_domain = _verified_email(claims).rpartition("@")[2] in domains
    if (domains or groups) and not in_domain and not groups & _values(claims, settings().oidc_groups_claim):
        ways = ["a verified email address in an allowed domain"] * bool(domains) + ["an allowed group"] * bool(groups)
        raise Forbidden(f"The provider signed you in, but this server takes {' or '.join(ways)}. Ask an admin.")


def _first_time(session: Session, claims: Claims, key: str) -> User:
    """An email address leads to an account or an invitation only if the provider has verified it."""
    chosen, verified = settings(), _verified_email(claims)
    invited = links.waiting(LinkPurpose.INVITATION).where(Link.email == verified)
    link = links.open_link(session, key) if key else session.scalar(invited)
    if link and link.purpose not in (LinkPurpose.SETUP, LinkPurpose.INVITATION):
        raise Forbidden("This link does not create an account.")
    email = (link and link.email) or claims.get("email")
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
        role, limits = link.role, link.limits
    else:
        role = _claimed_role(claims) or Role(chosen.oidc_default_role)
        # Anybody can have an identity at a public provider, so without a word in their favour they see no project.
        limits = None if chosen.oidc_domains or chosen.oidc_groups or _claimed_role(claims) else []
    role = users.own_role(role, limited=limits is not None)
    if role != Role.ADMIN and not users.any_user(session):
        raise Forbidden("This server has no admin yet. Open the link that it printed when it started.")
    new = validate(users.NewUser, {"email": email, "role": role})
    return users.create_user(session, PROVIDER, new, passwords.unusable(), limits)


def _verified_email(claims: Claims) -> str:
    email = claims.get("email")
    return (
        users.normal_email(email) if isinstance(email, str) and claims.get("email_verified") in (True, "true") else ""
    )


def _claimed_role(claims: Claims) -> Role | None:
    """The highest that the claim names. Without a table of its values, they are the roles' own names."""
    chosen = settings()
    roles = chosen.oidc_roles or {role: role for role in get_args(UserRole)}
    return highest([Role(roles[value]) for value in _values(claims, chosen.oidc_role_claim or "") if value in roles])


def _values(claims: Claims, name: str) -> set[str]:
    """A claim may have dots in its name, or be a path such as realm_access.roles."""
    found: Any = claims
    for step in [name] if name in claims else name.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return {value for value in (found if isinstance(found, list) else [found]) if isinstance(value, str)}


def _listed(setting: str) -> set[str]:
    return {part.strip() for part in setting.split(",")} - {""}
