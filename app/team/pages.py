from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.accounts import links, users
from app.db.tables.accounts import Link, LinkPurpose, Role, User
from app.kit.access import ServerAdmin, page_router
from app.kit.inputs import Typed, parse
from app.kit.lookup import Db
from app.kit.render import redirect, render, show_once
from app.settings import settings
from app.team import service
from app.team.schemas import UserChange
from jevboard.errors import InputError

router = page_router()


@router.get("/admin")
def admin_home(_: ServerAdmin) -> Response:
    return redirect("/admin/team")


@router.get("/admin/team")
def team_page(request: Request, _: ServerAdmin, session: Db) -> Response:
    return _team(request, session)


@router.post("/admin/team")
def invite(request: Request, actor: ServerAdmin, form: Typed, session: Db) -> Response:
    try:
        issued = links.invite(session, actor, parse(users.NewUser, form))
    except InputError as error:
        return _team(request, session, error)
    return _show_link(*issued)


@router.post("/admin/users/{user_id}")
def change_user(request: Request, actor: ServerAdmin, form: Typed, session: Db, user_id: int) -> Response:
    user = users.find_user(session, user_id)
    request.state.form = None  # or the invitation form would show this form's role
    try:
        service.change_user(session, actor, user, parse(UserChange, form))
    except InputError as error:
        return _team(request, session, error)
    notice = f"{user.email} is disabled." if user.disabled else f"{user.email} has the {user.role} role."
    if user.tokens and (user.disabled or user.role != Role.ADMIN):
        notice += f" {_still_working(user)}"
    stepped_down = user.id == actor.user_id and user.role != Role.ADMIN
    return redirect("/account" if stepped_down else "/admin/team", notice)


@router.post("/admin/users/{user_id}/reset")
def reset_password(actor: ServerAdmin, session: Db, user_id: int) -> Response:
    return _show_link(*links.reset_link(session, actor, users.find_user(session, user_id)))


@router.post("/admin/links/{purpose}/{link_id}/withdraw")
def withdraw_link(actor: ServerAdmin, session: Db, purpose: LinkPurpose, link_id: int) -> Response:
    link = links.withdraw(session, actor, purpose, link_id)
    return redirect("/admin/team", f"The link for {link.email} no longer works.")


def _still_working(user: User) -> str:
    left = len(user.active_tokens)
    return f"Of the tokens that they made, {left or 'none'} still {'work' if left > 1 else 'works'}."


def _show_link(link: Link, address: str) -> Response:
    return show_once("/admin/team", link=link.id, address=address)


def _team(request: Request, session: Session, error: InputError | None = None) -> Response:
    members = list(session.scalars(users.listed_users()))
    admins = [user for user in members if user.role == Role.ADMIN and not user.disabled]
    waiting = list(session.scalars(links.waiting(LinkPurpose.INVITATION, LinkPurpose.RESET)))
    misaddressed = not settings().base_url and settings().public_url != f"http://{request.headers.get('host')}"
    shown = {"users": members, "admins": admins, "waiting": waiting, "misaddressed": misaddressed}
    return render(request, "team/team.html", error, **shown)
