"""A real OpenID provider on loopback, which can be made to sign a wrong token."""

import io
from threading import Thread
from urllib.parse import parse_qsl

import httpx
import oidc_provider_mock
import pytest
from authlib.oauth2 import OAuth2Request
from oidc_provider_mock._app import OpenIDCode
from werkzeug.serving import make_server


class Provider:
    """`forged` claims replace the true ones in the ID tokens that it signs. `asked` is each token request's form."""

    def __init__(self):
        self.forged, self.asked, self._app = {}, [], oidc_provider_mock.app(require_nonce=True)
        self.server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def _serve(self, environment, respond):
        if environment["PATH_INFO"] == "/oauth2/token":
            body = environment["wsgi.input"].read(int(environment["CONTENT_LENGTH"]))
            environment["wsgi.input"] = io.BytesIO(body)
            self.asked.append(dict(parse_qsl(body.decode())))
        return self._app(environment, respond)

    def knows(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()


@pytest.fixture(scope="module")
def running_provider():
    provider = Provider()
    Thread(target=provider.server.serve_forever, args=(0.01,), daemon=True).start()
    yield provider
    provider.server.shutdown()
    provider.server.server_close()


@pytest.fixture
def provider(running_provider, monkeypatch):
    """oidc-provider-mock 0.3.4 is written for an older Authlib, so it is given the names that 1.10 has changed."""
    running_provider.forged, running_provider.asked = {}, []
    for name in ("redirect_uri", "data"):
        moved = property(lambda request, name=name: getattr(request.payload, name))
        monkeypatch.setattr(OAuth2Request, name, moved, raising=False)
    monkeypatch.setattr(OpenIDCode, "resolve_client_private_key", lambda code, _: code.get_jwt_config(None)["key"])
    monkeypatch.setattr(OpenIDCode, "get_client_claims", lambda *_: {"iss": running_provider.url})
    # The last claims to go into a token, so that they replace any other.
    true_claims = OpenIDCode.get_authorization_code_claims
    monkeypatch.setattr(
        OpenIDCode, "get_authorization_code_claims", lambda *given: true_claims(*given) | running_provider.forged
    )
    return running_provider
