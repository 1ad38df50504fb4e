"""The way to the provider and back. An attempt waits in a cookie, so only the browser that began it can end it."""

import re
from dataclasses import asdict
from urllib.parse import parse_qsl, urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from app.access.accounts import cookies
from app.access.sso import service
from app.core.kit.access import Anyone, page_router
from app.core.kit.errors import Forbidden, NotFound
from app.core.kit.lookup import Db
from app.core.kit.render import redirect, render, set_cookie
from app.core.kit.urls import absolute_url, within_site
from app.core.settings import settings
from jevboard.errors import InputError

router = page_router()

_START = "/sign-in/oidc"
_CALLBACK = _START + "/callback"
_ATTEMPT_SECONDS = 900


@router.get(_START)
def begin(request: Request, actor: Anyone, next: str = "/", key: str = "", connect: bool = False) -> Response:
    _require_provider()
    from app.access.sso import provider  # Authlib is slow to import, and many servers have no sign-on

    try:
        address, attempt = provider.begin(absolute_url(_CALLBACK))
    except InputError as error:
        return render(request, "access/sso/refused.html", error, next=next)
    # Another site must not be able to begin tying an identity to whoever is signed in.
    asked = connect and request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    user_id = actor.user_id if asked and actor else None
    kept = asdict(attempt) | {
        "next": within_site(next) if len(next) < 1000 else "/",
        "key": key[:100],
        "user": user_id or "",
    }
    response = RedirectResponse(address, 303)
    set_cookie(response, _cookie(attempt.state), urlencode(kept), _ATTEMPT_SECONDS, _START)
    return response


@router.get(_CALLBACK)
def finish(request: Request, actor: Anyone, session: Db, state: str = "", code: str = "", error: str = "") -> Response:
    _require_provider()
    from app.access.sso import provider

    kept = dict(parse_qsl(request.cookies.get(_cookie(state), "")))
    wanted = within_site(kept.get("next", "/"))
    if not kept and actor and actor.user_id and not error:
        return redirect("/")  # they came Back to it
    try:
        if error:
            raise Forbidden(f"The provider did not sign you in ({re.sub(r'[^a-z_]', '', error)[:40]}).")
        if not code or kept.get("state") != state or not kept.keys() >= {"nonce", "verifier"}:
            raise Forbidden("This sign-in did not begin in this browser, or took too long.")
        claims = provider.claims_for(
            provider.Attempt(state, kept["nonce"], kept["verifier"]), code, absolute_url(_CALLBACK)
        )
        connecting = actor.user_id if actor and kept.get("user") == str(actor.user_id) else None
        user = service.user_for(session, claims, key=kept.get("key", ""), connecting=connecting)
    except InputError as refused:
        response: Response = render(request, "access/sso/refused.html", refused, next=wanted)
    else:
        onward = redirect(wanted, "Single sign-on is connected." if connecting else None)
        response = cookies.let_in(request, session, user, onward, service.LIFETIME)
    set_cookie(response, _cookie(state), "", 0, _START)
    return response


def _require_provider() -> None:
    if settings().oidc_issuer is None:
        raise NotFound("This server has no single sign-on.")


def _cookie(state: str) -> str:
    """Name an attempt's cookie. Each attempt has its own, since several tabs may sign in at once."""
    return "jevboard_sso_" + re.sub(r"[^A-Za-z0-9]", "", state)[:8]
