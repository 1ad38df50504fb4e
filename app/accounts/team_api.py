from datetime import datetime

from fastapi import Request, Response

from app.accounts import cookies, links, logins, users
from app.db.tables.accounts import Link
from app.db.tables.projects import Project
from app.kit.access import ServerAdmin, Viewer, api_router
from app.kit.inputs import Body, Shown
from app.kit.lookup import Db, Id
from app.kit.paging import Page, Paged, page_of

router = api_router("Team")


class CallerOut(Shown):
    name: str
    role: str
    user_id: int | None
    project: str | None


class UserOut(Shown):
    id: int
    email: str
    role: str
    disabled: bool
    created_at: datetime
    signed_in_at: datetime | None


class LinkOut(Shown):
    id: int
    email: str
    role: str
    author: str
    created_at: datetime
    expires_at: datetime


class NewLinkOut(LinkOut):
    url: str


class ResetIn(Body):
    user_id: Id


def _issued(link: Link, url: str) -> NewLinkOut:
    return NewLinkOut(**dict(LinkOut.model_validate(link)), url=url)


@router.get("/account")
def read_account(actor: Viewer, session: Db) -> CallerOut:
    """Say who is calling, with what role, and which project they are limited to."""
    project = session.get(Project, actor.project_id) if actor.project_id else None
    return CallerOut(name=actor.name, role=actor.role, user_id=actor.user_id, project=project.slug if project else None)


@router.post("/account/password", status_code=204)
def change_own_password(
    request: Request, response: Response, actor: Viewer, session: Db, change: logins.PasswordChange
) -> None:
    """Change the signed-in user's password, and end their other logins."""
    user = logins.change_password(session, actor, change, cookies.source_of(request))
    cookies.let_in(request, session, user, response)


@router.get("/users")
def list_users(_: ServerAdmin, session: Db, window: Paged) -> Page[UserOut]:
    """List the users."""
    return page_of(session, users.listed_users(), window).map(UserOut.model_validate)


@router.get("/users/{user_id}")
def read_user(_: ServerAdmin, session: Db, user_id: int) -> UserOut:
    """Read a user."""
    return UserOut.model_validate(users.find_user(session, user_id))


@router.patch("/users/{user_id}")
def change_user(actor: ServerAdmin, session: Db, user_id: int, change: users.UserChange) -> UserOut:
    """Change a user's role, or disable or enable them; 409 if no admin would remain."""
    return UserOut.model_validate(users.change_user(session, actor, users.find_user(session, user_id), change))


@router.post("/invitations", status_code=201)
def invite(actor: ServerAdmin, session: Db, new: users.NewUser) -> NewLinkOut:
    """Make a one-time link that creates an account. Its `url` is shown only here."""
    return _issued(*links.invite(session, actor, new))


@router.get("/invitations")
def list_invitations(_: ServerAdmin, session: Db, window: Paged) -> Page[LinkOut]:
    """List the invitations that can still be used."""
    return page_of(session, links.waiting("invitation"), window).map(LinkOut.model_validate)


@router.get("/invitations/{link_id}")
def read_invitation(_: ServerAdmin, session: Db, link_id: int) -> LinkOut:
    """Read an invitation that can still be used."""
    return LinkOut.model_validate(links.find_waiting(session, "invitation", link_id))


@router.delete("/invitations/{link_id}", status_code=204)
def withdraw_invitation(actor: ServerAdmin, session: Db, link_id: int) -> None:
    """Withdraw an invitation."""
    links.withdraw(session, actor, "invitation", link_id)


@router.post("/password-resets", status_code=201)
def reset_password(actor: ServerAdmin, session: Db, reset: ResetIn) -> NewLinkOut:
    """Make a one-time link that sets a user's password. Its `url` is shown only here."""
    return _issued(*links.reset_link(session, actor, users.find_user(session, reset.user_id)))


@router.get("/password-resets")
def list_password_resets(_: ServerAdmin, session: Db, window: Paged) -> Page[LinkOut]:
    """List the password resets that can still be used."""
    return page_of(session, links.waiting("reset"), window).map(LinkOut.model_validate)


@router.get("/password-resets/{link_id}")
def read_password_reset(_: ServerAdmin, session: Db, link_id: int) -> LinkOut:
    """Read a password reset that can still be used."""
    return LinkOut.model_validate(links.find_waiting(session, "reset", link_id))


@router.delete("/password-resets/{link_id}", status_code=204)
def withdraw_password_reset(actor: ServerAdmin, session: Db, link_id: int) -> None:
    """Withdraw a password reset."""
    links.withdraw(session, actor, "reset", link_id)
