"""A real OpenID provider on loopback, which can be made to sign a wrong token."""

import io
import json
from functools import cache
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import httpx
import oidc_provider_mock
import pytest
from authlib.oauth2 import OAuth2Request
from joserfc.jwk import RSAKey
from oidc_provider_mock._app import OpenIDCode
from pydantic import SecretStr
from werkzeug.serving import make_server
from werkzeug.wrappers import Response

from tests.signing_in import add_user


@cache
def key_in(jwk):
    """Checking an RSA key takes longer than the rest of a sign-in."""
    return RSAKey.import_key(json.loads(jwk))


class Provider:
    """`forged` claims replace the true ones in the ID tokens that it signs. `asked` is each token request's form.

    `withheld` claims are given by UserInfo alone. `issuer` is the one that it goes by, if not its address.
    """

    def __init__(self):
        self.forged, self.asked, self._app = {}, [], oidc_provider_mock.app(require_nonce=True)
        self.server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.http = httpx.Client()

    def _serve(self, environment, respond):
        if environment["PATH_INFO"] == "/oauth2/token":
            body = environment["wsgi.input"].read(int(environment["CONTENT_LENGTH"]))
            environment["wsgi.input"] = io.BytesIO(body)
            self.asked.append(dict(parse_qsl(body.decode())))
        if self.issuer and environment["PATH_INFO"] == "/.well-known/openid-configuration":
            described = Response.from_app(self._app, environment).json | {"issuer": self.issuer}
            return Response(json.dumps(described), mimetype="application/json")(environment, respond)
        return self._app(environment, respond)

    def knows(self, subject, **claims):
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()


@pytest.fixture(scope="module")
def running_provider():
    provider = Provider()
    Thread(target=provider.server.serve_forever, args=(0.01,), daemon=True).start()
    yield provider
    provider.http.close()
    provider.server.shutdown()
    provider.server.server_close()


@pytest.fixture
def provider(running_provider, monkeypatch):
    """oidc-provider-mock 0.3.4 is written for an older Authlib, so it is given the names that 1.10 has changed."""
    running_provider.forged, running_provider.asked = {}, []
    running_provider.withheld, running_provider.issuer = (), None
    for name in ("redirect_uri", "data"):
        moved = property(lambda request, name=name: getattr(request.payload, name))
        monkeypatch.setattr(OAuth2Request, name, moved, raising=False)
    monkeypatch.setattr(
        OpenIDCode, "resolve_client_private_key", lambda code, _: key_in(json.dumps(code.get_jwt_config(None)["key"]))
    )
    monkeypatch.setattr(
        OpenIDCode, "get_client_claims", lambda *_: {"iss": running_provider.issuer or running_provider.url}
    )
    all_claims = OpenIDCode.generate_user_info
    monkeypatch.setattr(
        OpenIDCode,
        "generate_user_info",
        lambda *given: {
            name: value for name, value in all_claims(*given).items() if name not in running_provider.withheld
        },
    )
    # The last claims to go into a token, so that they replace any other.
    true_claims = OpenIDCode.get_authorization_code_claims
    monkeypatch.setattr(
        OpenIDCode, "get_authorization_code_claims", lambda *given: true_claims(*given) | running_provider.forged
    )
    return running_provider


@pytest.fixture
def sign_on(site, provider):
    """Goes to the provider and back. Gives the account that the browser then has, or else the refusal's status."""
    site.set(oidc_issuer=provider.url, oidc_client_id="jevboard", oidc_client_secret=SecretStr("a client secret"))
    add_user(site, "admin")

    def go(subject="kim", client=None, query=None, **claims):
        provider.knows(subject, **claims)
        client = client or site.client()
        go.address = client.get("/sign-in/oidc", params=query).headers["location"]
        back = urlsplit(provider.http.post(go.address, data={"sub": subject}).headers["location"])
        go.response = client.get(f"{back.path}?{back.query}")
        return client.get("/api/v1/account").json() if go.response.status_code == 303 else go.response.status_code

    return go
