"""The team, the tokens and the audit log."""

from typing import Literal

from fastapi import Request, Response
from pydantic import Field
from sqlalchemy.orm import Session

from app.accounts import audit_log, links, tokens, users
from app.db.tables.accounts import Link, Token
from app.kit.access import ServerAdmin, page_router
from app.kit.actors import Actor
from app.kit.inputs import Body, Typed, parse
from app.kit.lookup import Db
from app.kit.paging import Paged, Window, page_of
from app.kit.render import redirect, render
from app.projects.service import visible_projects
from app.settings import settings
from jevboard.errors import InputError

router = page_router()


class _Lifetime(Body):
    days: int | None = Field(None, ge=1, le=tokens.MOST_DAYS)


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
    request.state.form = None
    return _team(request, session, issued=issued)


@router.post("/admin/users/{user_id}")
def change_user(request: Request, actor: ServerAdmin, form: Typed, session: Db, user_id: int) -> Response:
    user = users.find_user(session, user_id)
    request.state.form = None  # or the invitation form would show this form's role
    try:
        users.change_user(session, actor, user, parse(users.UserChange, form))
    except InputError as error:
        return _team(request, session, error)
    notice = f"{user.email} is disabled." if user.disabled else f"{user.email} has the {user.role} role."
    stepped_down = user.id == actor.user_id and user.role != "admin"
    return redirect("/account" if stepped_down else "/admin/team", notice)


@router.post("/admin/users/{user_id}/reset")
def reset_password(request: Request, actor: ServerAdmin, session: Db, user_id: int) -> Response:
    return _team(request, session, issued=links.reset_link(session, actor, users.find_user(session, user_id)))


@router.post("/admin/links/{purpose}/{link_id}/withdraw")
def withdraw_link(actor: ServerAdmin, session: Db, purpose: Literal["invitation", "reset"], link_id: int) -> Response:
    link = links.withdraw(session, actor, purpose, link_id)
    return redirect("/admin/team", f"The link for {link.email} no longer works.")


def _team(
    request: Request, session: Session, error: InputError | None = None, issued: tuple[Link, str] | None = None
) -> Response:
    members = list(session.scalars(users.listed_users()))
    admins = [user for user in members if user.role == "admin" and not user.disabled]
    waiting = [link for purpose in ("invitation", "reset") for link in session.scalars(links.waiting(purpose))]
    misaddressed = not settings().base_url and settings().public_url != f"http://{request.headers.get('host')}"
    shown = {"users": members, "admins": admins, "waiting": waiting, "issued": issued, "misaddressed": misaddressed}
    return render(request, "accounts/team.html", error, **shown)


@router.get("/admin/tokens")
def tokens_page(request: Request, actor: ServerAdmin, session: Db, window: Paged) -> Response:
    return _tokens(request, session, actor, window)


@router.post("/admin/tokens")
def create_token(request: Request, actor: ServerAdmin, form: Typed, session: Db) -> Response:
    try:
        new = parse(tokens.NewToken, form, expires_at=tokens.in_days(parse(_Lifetime, form).days))
        issued = tokens.issue_token(session, actor, new)
    except InputError as error:
        return _tokens(request, session, actor, Window(), error)
    request.state.form = None
    return _tokens(request, session, actor, Window(), issued=issued)


@router.post("/admin/tokens/{token_id}/revoke")
def revoke_token(actor: ServerAdmin, session: Db, token_id: int) -> Response:
    token = tokens.revoke_token(session, actor, tokens.find_token(session, token_id))
    return redirect("/admin/tokens", f"The token {token.name} is revoked.")


def _tokens(
    request: Request,
    session: Session,
    actor: Actor,
    window: Window,
    error: InputError | None = None,
    issued: tuple[Token, str] | None = None,
) -> Response:
    return render(
        request,
        "accounts/tokens.html",
        error,
        page=page_of(session, tokens.listed_tokens(), window),
        window=window,
        slugs=[(project.slug, project.slug) for project in session.scalars(visible_projects(actor))],
        status_of=tokens.status_of,
        issued=issued,
    )


@router.get("/admin/audit")
def audit_page(request: Request, _: ServerAdmin, session: Db, wanted: audit_log.Filtered, window: Paged) -> Response:
    page = page_of(session, audit_log.listed_entries(wanted), window)
    choices = audit_log.choices(session, wanted)
    return render(request, "accounts/audit.html", page=page, window=window, wanted=wanted, choices=choices)
