from datetime import datetime

from app.accounts import tokens
from app.db.tables.accounts import Token
from app.kit.access import ServerAdmin, api_router
from app.kit.inputs import Shown
from app.kit.lookup import Db
from app.kit.paging import Page, Paged, page_of

router = api_router("Tokens")


class TokenOut(Shown):
    id: int
    name: str
    role: str
    project: str | None
    prefix: str
    status: tokens.Status
    author: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewTokenOut(TokenOut):
    token: str


def _shown(token: Token) -> TokenOut:
    derived = {"project": token.project.slug if token.project else None, "status": tokens.status_of(token)}
    stored = {name: getattr(token, name) for name in TokenOut.model_fields if name not in derived}
    return TokenOut.model_validate(stored | derived)


@router.post("/tokens", status_code=201)
def create_token(actor: ServerAdmin, session: Db, new: tokens.NewToken) -> NewTokenOut:
    """Create an API token. `token` is shown only here."""
    token, secret = tokens.issue_token(session, actor, new)
    return NewTokenOut(**dict(_shown(token)), token=secret)


@router.get("/tokens")
def list_tokens(_: ServerAdmin, session: Db, window: Paged) -> Page[TokenOut]:
    """List the tokens, revoked ones last."""
    return page_of(session, tokens.listed_tokens(), window).map(_shown)


@router.get("/tokens/{token_id}")
def read_token(_: ServerAdmin, session: Db, token_id: int) -> TokenOut:
    """Read a token, without its secret."""
    return _shown(tokens.find_token(session, token_id))


@router.post("/tokens/{token_id}/revoke")
def revoke_token(actor: ServerAdmin, session: Db, token_id: int) -> TokenOut:
    """Revoke a token for good."""
    return _shown(tokens.revoke_token(session, actor, tokens.find_token(session, token_id)))
