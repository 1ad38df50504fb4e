"""What a browser keeps: its login, and a mark that says it has signed in before."""

from datetime import timedelta

from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.access.accounts import logins, throttle
from app.core.db.tables.accounts import User
from app.core.kit.actors import LOGIN_COOKIE
from app.core.kit.render import set_cookie

MARK_COOKIE = "jevboard_browser"
_YEAR = 365 * 86400


def visitor_of(request: Request) -> throttle.Visitor:
    return throttle.Visitor(request.client.host if request.client else "", request.cookies.get(MARK_COOKIE, ""))


def let_in(
    request: Request, session: Session, user: User, response: Response, lifetime: timedelta = logins.LIFETIME
) -> Response:
    secret = logins.start_login(session, user, request.cookies.get(LOGIN_COOKIE), lifetime)
    set_cookie(response, LOGIN_COOKIE, secret, int(lifetime.total_seconds()))
    set_cookie(response, MARK_COOKIE, throttle.new_mark(user), _YEAR)
    return response


def let_out(request: Request, session: Session, response: Response) -> Response:
    logins.end_login(session, request.cookies.get(LOGIN_COOKIE))
    set_cookie(response, LOGIN_COOKIE, "", 0)
    return response
