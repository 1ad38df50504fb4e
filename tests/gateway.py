"""A second endpoint, beside the `site` fixture's own."""

import json

import pytest

from app.core.settings import Settings, configure
from tests.jev_server import JevServer
from tests.team import plausible


def gateway_settings(server):
    """Return the variables that make a server the connection `gateway`, at $2 a million tokens."""
    own = {"key_env": "GATEWAY_KEY", "headers": {"X-Route": "gateway-header-1"}, "price_per_million": 2}
    entry = {"url": server.url, "rate_limit": 4000} | own
    return {"JEVBOARD_CONNECTIONS": json.dumps({"gateway": entry}), "GATEWAY_KEY": "gateway-key-1"}


@pytest.fixture
def gateway(site, monkeypatch):
    with JevServer() as server:
        server.answer = plausible()
        for name, value in gateway_settings(server).items():
            monkeypatch.setenv(name, value)
        configure(Settings())
        yield server
