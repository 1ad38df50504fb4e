from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from app.access.accounts import links, memberships, users
from app.access.team import activity, service
from app.access.team.schemas import UserChange
from app.core.db.tables.accounts import Link, LinkPurpose, Role, User
from app.core.kit.access import Admin, ServerAdmin, page_router
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Typed, parse, text_of, validate
from app.core.kit.lookup import Db, visible_projects
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import redirect, render, show_once
from app.core.settings import settings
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
        issued = links.invite(session, actor, parse(users.Invitation, form, projects=_projects_in(form)))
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
    return _changed(actor, user)


@router.get("/admin/users/{user_id}/access")
def access_page(request: Request, actor: ServerAdmin, session: Db, user_id: int) -> Response:
    return _access(request, session, actor, users.find_user(session, user_id))


@router.post("/admin/users/{user_id}/access")
def change_access(request: Request, actor: ServerAdmin, form: Typed, session: Db, user_id: int) -> Response:
    user, projects = users.find_user(session, user_id), _projects_in(form)
    try:
        users.lock_team(session)
        if text_of(form, "was") != _access_of(user):
            raise Conflict(
                f"Since you opened this page, {user.email} was given {_access_of(user)}. Save again to replace that."
            )
        role = text_of(form, "role") if projects is None else None
        service.change_user(session, actor, user, validate(UserChange, {"role": role, "projects": projects}))
    except InputError as error:
        return _access(request, session, actor, user, error)
    return _changed(actor, user)


def _projects_in(form: FormData) -> dict[str, str] | None:
    chosen = {name.removeprefix("in."): text_of(form, name) for name in form if name.startswith("in.")}
    return {slug: role for slug, role in chosen.items() if role} if text_of(form, "reach") == "some" else None


def _access_of(user: User) -> str:
    return memberships.in_words(user.role, user.projects)


def _access(request: Request, session: Session, actor: Actor, user: User, error: InputError | None = None) -> Response:
    projects = list(session.scalars(visible_projects(actor)))
    return render(request, "access/team/access.html", error, user=user, projects=projects, was=_access_of(user))


def _changed(actor: Actor, user: User) -> Response:
    notice = f"{user.email} is disabled." if user.disabled else f"{user.email} has {_access_of(user)}."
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


@router.get("/admin/audit")
def activity_page(request: Request, actor: Admin, session: Db, wanted: activity.Filtered, window: Paged) -> Response:
    page = page_of(session, activity.listed_entries(actor, wanted), window)
    choices = activity.choices(session, actor, wanted)
    return render(request, "access/team/activity.html", page=page, window=window, wanted=wanted, choices=choices)


def _still_working(user: User) -> str:
    left = len(user.active_tokens)
    return f"Of the tokens that they made, {left or 'none'} still {'work' if left > 1 else 'works'}."


def _show_link(link: Link, address: str) -> Response:
    return show_once("/admin/team", link=link.id, address=address)


def _team(request: Request, session: Session, error: InputError | None = None) -> Response:
    members = list(session.scalars(users.listed_users()))
    waiting = list(session.scalars(links.waiting(LinkPurpose.INVITATION, LinkPurpose.RESET)))
    misaddressed = not settings().base_url and settings().public_url != f"http://{request.headers.get('host')}"
    shown = {
        "users": members,
        "last_admin": users.last_admin(session),
        "waiting": waiting,
        "misaddressed": misaddressed,
    }
    projects = list(session.scalars(visible_projects(request.state.actor)))
    return render(
        request, "access/team/team.html", error, projects=projects, role_claim=settings().oidc_role_claim, **shown
    )
