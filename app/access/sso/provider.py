"""Talking to the provider: the code flow with PKCE. Authlib checks the ID token."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.base_client.errors import MismatchingIssuerError
from authlib.integrations.httpx_client import OAuth2Client
from joserfc.errors import JoseError

from app.access.sso.claims import Claims
from app.core.kit.errors import Forbidden, refusal
from app.core.settings import settings

log = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 60


@dataclass(frozen=True)
class Attempt:
    """What ties the provider's answer to the browser that asked."""

    state: str
    nonce: str
    verifier: str


class _Client(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


def begin(callback: str) -> tuple[str, Attempt]:
    """Return the address to send the browser to, and the attempt that it must bring back to `callback`."""
    with _provider() as client:
        made = client.create_authorization_url(callback)
    return made["url"], Attempt(made["state"], made["nonce"], made["code_verifier"])


def claims_for(attempt: Attempt, code: str, callback: str) -> Claims:
    """Prove the ID token and read its claims. What it leaves out, as Okta's does, is asked of the UserInfo endpoint."""
    chosen = settings()
    with _provider() as client:
        token = client.fetch_access_token(callback, code=code, code_verifier=attempt.verifier)
        claims = client.parse_id_token(token, attempt.nonce, leeway=_CLOCK_SKEW_SECONDS)
        if not claims or not claims["sub"] or not isinstance(claims["sub"], str):
            raise Forbidden("The provider did not say who you are.")
        in_token, verified = Claims(dict(claims)), "xms_edov" if "xms_edov" in claims else "email_verified"
        needed = ["email", verified, chosen.oidc_role_claim, chosen.oidc_groups and chosen.oidc_groups_claim]
        complete = all(in_token.values(name) is not None for name in needed if name)
        if complete or "userinfo_endpoint" not in client.server_metadata:
            return in_token
        more = dict(client.userinfo(token={**token, "userinfo": claims}))
    merged = more | in_token.sent
    if str(more.get("email")).lower() != str(claims.get("email")).lower():
        # Each source vouches only for the address that it gives.
        source = claims if "email" in claims else more
        merged["email_verified"] = source.get("email_verified", source.get("xms_edov"))
    return Claims(merged)


@contextmanager
def _provider() -> Iterator[_Client]:
    """Yield a client of the provider. It fetches the provider's description and keys anew, so they are never stale."""
    chosen = settings()
    issuer = (chosen.oidc_issuer or "").rstrip("/")
    secret = chosen.oidc_client_secret.get_secret_value() if chosen.oidc_client_secret else None
    scopes = " ".join(dict.fromkeys(["openid", *chosen.oidc_scopes.replace(",", " ").split()]))
    client = _Client(
        FrameworkIntegration("oidc"),
        client_id=chosen.oidc_client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": scopes, "code_challenge_method": "S256", "timeout": 10},
    )
    try:
        methods = client.load_server_metadata().get("token_endpoint_auth_methods_supported") or []
        if secret and "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        yield client
    except (AuthlibBaseError, JoseError) as error:
        log.warning("Single sign-on was refused: %r", str(error)[:300])
        if isinstance(error, MismatchingIssuerError) and "{tenantid}" in str(error):
            # Accepting it would let the admin of any tenant give their own people a role here.
            raise Forbidden(
                "This server's issuer stands for every Entra tenant. An admin must put their own tenant's id in "
                "JEVBOARD_OIDC_ISSUER, in place of “common” or “organizations”."
            ) from None
        raise Forbidden("The provider's answer was not accepted. Try again; the server's log says why.") from None
    except Forbidden:
        raise
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        log.error("The OpenID provider at %s failed: %r", issuer, str(error)[:300])
        raise refusal(502, "The single sign-on provider cannot be reached. Try again in a moment.") from None
