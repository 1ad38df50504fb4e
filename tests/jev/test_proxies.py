"""The environment's proxies, on loopback servers alone."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import httpx
import pytest

from jevboard.jev.caller import TEST_CALL
from jevboard.jev.client import Client
from jevboard.jev.faults import PassingFault, SettingFault
from jevboard.proxies import proxy_for
from tests.jev_server import JevServer


@pytest.fixture(autouse=True)
def _no_proxies_of_the_developers(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def ask(url, timeout=10):
    with Client(url, "a-key", "jev-latest", timeout=timeout) as client:
        return client.ask(TEST_CALL.state, TEST_CALL.questions)


@contextmanager
def socks_proxy(handle):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"socks5://127.0.0.1:{server.server_address[1]}"


@pytest.mark.parametrize(
    ("no_proxy", "url", "exempt"),
    [
        ("fd00::/8", "http://[fd12::1]:8000", True),
        ("fd00::/8", "https://jev.example", False),
        ("[::1]", "http://[::1]:8000", True),
        ("::1", "http://[::1]", True),
        ("[::1]:8000", "http://[::1]:8000", True),
        ("[::1]:8000", "http://[::1]:9000", False),
        ("localhost, 10.0.0.0/8", "http://10.1.2.3", True),
        ("10.0.0.0/8", "http://11.1.2.3", False),
        ("Example.com", "https://jev.example.com", True),
        ("*.example.com", "https://jev.example.com", True),
        ("example.com", "https://badexample.com", False),
        ("https://jev.example:443", "https://jev.example", True),
        ("<local>,[oops,a:b:c,,.", "https://jev.example", False),
        ("a.example,*", "https://jev.example", True),
    ],
)
def test_what_no_proxy_exempts(no_proxy, url, exempt):
    found = proxy_for(httpx.URL(url), {"all": "proxy.example:3128", "no": no_proxy})
    assert found == (None if exempt else ("ALL_PROXY", "http://proxy.example:3128"))


def test_a_call_goes_through_the_proxy_unless_it_is_exempt(jev, monkeypatch):
    with JevServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        for no_proxy, calls in (("fd00::/8,[::1]", (1, 0)), ("fd00::/8,127.0.0.0/8", (1, 1))):
            monkeypatch.setenv("NO_PROXY", no_proxy)
            ask(jev.url)
            assert (len(proxy.calls), len(jev.calls)) == calls


def test_a_call_goes_through_a_socks_proxy(jev, monkeypatch):
    ports = []

    def relay(client):
        client.recv(3)
        client.sendall(b"\5\0")
        ports.append(int.from_bytes(client.recv(10)[-2:]))
        client.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(("127.0.0.1", ports[0])) as server:
            threading.Thread(target=lambda: [*map(server.sendall, iter(lambda: client.recv(9999), b""))]).start()
            for chunk in iter(lambda: server.recv(9999), b""):
                client.sendall(chunk)

    with socks_proxy(relay) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy)
        assert "test" in ask(jev.url).answers
    assert ports == [httpx.URL(jev.url).port]


@pytest.mark.parametrize(
    "handle", [lambda client: client.sendall(b"HTTP/1.1 400 Bad"), lambda client: client.recv(9) + client.recv(9)]
)
def test_a_proxy_that_does_not_speak_socks_is_named_and_not_waited_for(jev, monkeypatch, handle):
    with socks_proxy(handle) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy)
        with pytest.raises(PassingFault, match="through the proxy in ALL_PROXY"):
            ask(jev.url, timeout=0.3)


@pytest.mark.parametrize("proxy", ["socks4://user:secret@127.0.0.1:1080", "http://127.0.0.1:secret"])
def test_a_proxy_that_cannot_be_used_is_named_and_not_shown(jev, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    with pytest.raises(SettingFault, match="ALL_PROXY must be") as refused:
        ask(jev.url)
    assert "secret" not in str(refused.value)
