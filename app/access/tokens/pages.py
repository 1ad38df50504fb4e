from fastapi import Request, Response
from pydantic import Field
from sqlalchemy.orm import Session

from app.access.tokens import service
from app.access.tokens.schemas import MOST_DAYS, NewToken
from app.core.kit.access import ServerAdmin, page_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import Body, Typed, parse
from app.core.kit.lookup import Db, visible_projects
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import redirect, render, show_once
from jevboard.errors import InputError

router = page_router()


class _Lifetime(Body):
    days: int | None = Field(None, ge=1, le=MOST_DAYS)


@router.get("/admin/tokens")
def tokens_page(request: Request, actor: ServerAdmin, session: Db, window: Paged) -> Response:
    return _tokens(request, session, actor, window)


@router.post("/admin/tokens")
def create_token(request: Request, actor: ServerAdmin, form: Typed, session: Db) -> Response:
    try:
        new = parse(NewToken, form, expires_at=service.in_days(parse(_Lifetime, form).days))
        token, secret = service.issue_token(session, actor, new)
    except InputError as error:
        return _tokens(request, session, actor, Window(), error)
    return show_once("/admin/tokens", token=token.label, secret=secret)


@router.post("/admin/tokens/{token_id}/revoke")
def revoke_token(actor: ServerAdmin, session: Db, token_id: int) -> Response:
    token = service.revoke_token(session, actor, service.find_token(session, token_id))
    return redirect("/admin/tokens", f"The token {token.label} is revoked.")


def _tokens(
    request: Request, session: Session, actor: Actor, window: Window, error: InputError | None = None
) -> Response:
    return render(
        request,
        "access/tokens/tokens.html",
        error,
        page=page_of(session, service.listed_tokens(), window),
        window=window,
        slugs=[(project.slug, project.slug) for project in session.scalars(visible_projects(actor))],
    )
