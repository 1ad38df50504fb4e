from app.access.tokens import service
from app.access.tokens.schemas import NewToken, NewTokenOut, TokenOut
from app.core.kit.access import ServerAdmin, api_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Page, Paged, page_of

router = api_router("Tokens")


@router.post("/tokens", status_code=201)
def create_token(actor: ServerAdmin, session: Db, new: NewToken) -> NewTokenOut:
    """Create an API token. `token` is shown only here."""
    token, secret = service.issue_token(session, actor, new)
    return NewTokenOut(**dict(TokenOut.model_validate(token)), token=secret)


@router.get("/tokens")
def list_tokens(_: ServerAdmin, session: Db, window: Paged) -> Page[TokenOut]:
    """List the tokens, revoked ones last."""
    return page_of(session, service.listed_tokens(), window).map(TokenOut.model_validate)


@router.get("/tokens/{token_id}")
def read_token(_: ServerAdmin, session: Db, token_id: int) -> TokenOut:
    """Read a token, without its secret."""
    return TokenOut.model_validate(service.find_token(session, token_id))


@router.post("/tokens/{token_id}/revoke")
def revoke_token(actor: ServerAdmin, session: Db, token_id: int) -> TokenOut:
    """Revoke a token for good."""
    return TokenOut.model_validate(service.revoke_token(session, actor, service.find_token(session, token_id)))
