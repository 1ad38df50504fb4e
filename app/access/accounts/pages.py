"""Signing in and out, one-time links, and a user's own account."""

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.access.accounts import cookies, links, logins, passwords, users
from app.access.accounts.schemas import PasswordChange
from app.core.kit.access import Anyone, ViewerOrLabeler, page_router
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.inputs import Typed, text_of
from app.core.kit.lookup import Db
from app.core.kit.render import redirect, render
from app.core.kit.urls import within_site
from jevboard.errors import InputError

router = page_router()


@router.get("/sign-in")
def sign_in_page(request: Request, actor: Anyone, session: Db, next: str = "/") -> Response:
    if actor and actor.user_id:
        return redirect(within_site(next))
    return render(request, "access/accounts/sign_in.html", no_users=not users.any_user(session))


@router.post("/sign-in")
def sign_in(request: Request, _: Anyone, form: Typed, session: Db) -> Response:
    try:
        user = logins.authenticate(
            session, text_of(form, "email"), text_of(form, "password"), cookies.visitor_of(request)
        )
    except InputError as error:
        return render(request, "access/accounts/sign_in.html", error, no_users=not users.any_user(session))
    return cookies.let_in(request, session, user, redirect(within_site(text_of(form, "next"))))


@router.post("/sign-out")
def sign_out(request: Request, _: Anyone, session: Db) -> Response:
    return cookies.let_out(request, session, redirect("/sign-in", "You are signed out."))


@router.get(links.PATH)
def welcome_page(request: Request, _: Anyone, session: Db, key: str = "") -> Response:
    return _welcome(request, session, key)


@router.post(links.PATH)
def use_link(request: Request, _: Anyone, form: Typed, session: Db) -> Response:
    key = text_of(form, "key")
    try:
        user = links.use_link(session, key, text_of(form, "email"), text_of(form, "password"))
    except InputError as error:
        return _welcome(request, session, key, error)
    return cookies.let_in(request, session, user, redirect("/", f"You are signed in as {user.email}."))


def _welcome(request: Request, session: Session, key: str, error: InputError | None = None) -> Response:
    try:
        link = links.open_link(session, key)
    except NotFound as gone:
        return render(request, "access/accounts/welcome.html", gone, link=None)
    return render(request, "access/accounts/welcome.html", error, link=link, shortest=passwords.SHORTEST)


@router.get("/account")
def account_page(request: Request, actor: ViewerOrLabeler, session: Db) -> Response:
    return _account(request, session, actor)


@router.post("/account/password")
def change_password(request: Request, actor: ViewerOrLabeler, form: Typed, session: Db) -> Response:
    change = PasswordChange(
        current_password=text_of(form, "current_password"), new_password=text_of(form, "new_password")
    )
    try:
        user = logins.change_password(session, actor, change, cookies.visitor_of(request))
    except InputError as error:
        return _account(request, session, actor, error)
    return cookies.let_in(request, session, user, redirect("/account", "Your password is changed."))


def _account(request: Request, session: Session, actor: Actor, error: InputError | None = None) -> Response:
    user = users.find_user(session, actor.user_id) if actor.user_id else None
    return render(request, "access/accounts/account.html", error, user=user, shortest=passwords.SHORTEST)
