"""A webhook receiver on loopback, and a resolver that keeps tests from asking any real one."""

import json
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import urlsplit

import pytest
from standardwebhooks import Webhook

from app.projects.webhooks import addresses

LOOPBACK = "127.0.0.0/8"  # for JEVBOARD_WEBHOOK_ALLOW, or site.set(webhook_allow=LOOPBACK)


@dataclass
class Reply:
    """With `raw`, an iterable of bytes, those are written instead of an HTTP response."""

    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    raw: object = None


@dataclass
class Received:
    path: str
    headers: dict  # with lower-case names
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def verified(self, secret):
        """The parsed body, if the standardwebhooks package accepts its signature."""
        return Webhook(secret).verify(self.body, self.headers)


class Receiver:
    """Answers with each of `replies` in turn, and then always with `reply`. Each is a Reply or a bare status."""

    def __init__(self, *replies, tls=None):
        self.replies, self.reply, self.requests = list(replies), 200, []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hooks/private-path"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Senders hang up, or are killed, on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = receiver.replies.pop(0) if receiver.replies else receiver.reply
        reply = Reply(reply) if isinstance(reply, int) else reply
        receiver.requests.append(Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        if reply.raw is None:
            self.send_response(reply.status)
            for name, value in (reply.headers | {"Content-Length": len(reply.body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
        for chunk in [reply.body] if reply.raw is None else reply.raw:
            self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Proxy(Receiver):
    """An HTTP proxy to loopback alone. `requests` holds each request line's target, and its headers."""

    def __init__(self):
        super().__init__()
        self._server.RequestHandlerClass = _Relay
        self.url = f"http://127.0.0.1:{self.port}"


class _Relay(_Handler):
    def do_CONNECT(self):
        if onward := self._open(f"//{self.path}"):
            self.send_response(200)
            self.end_headers()
            self._relay(onward)

    def do_POST(self):
        if onward := self._open(self.path):
            head = f"POST {urlsplit(self.path).path} HTTP/1.1\r\n" + "".join(
                f"{name}: {value}\r\n" for name, value in self.headers.items() if not name.startswith("Proxy-")
            )
            onward.sendall(f"{head}\r\n".encode() + self.rfile.read(int(self.headers["Content-Length"])))
            self._relay(onward)

    def _open(self, address):
        proxy, target = self.server.receiver, urlsplit(address)
        proxy.requests.append(Received(self.path, {k.lower(): v for k, v in self.headers.items()}, b""))
        if proxy.reply == 200 and target.hostname == "127.0.0.1":
            return socket.create_connection(("127.0.0.1", target.port))
        self.send_error(403 if proxy.reply == 200 else proxy.reply)
        return None

    def _relay(self, onward):
        other = {self.connection: onward, onward: self.connection}
        with onward:
            while chunk := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[ready].sendall(chunk)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def names(monkeypatch):
    """Host name to addresses, as webhooks in this process resolve them. Nothing beyond loopback is connected to."""
    known, connect = {}, socket.create_connection

    def look_up(host):
        if host in known:
            return known[host]
        return [found[4][0] for found in socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)]

    def connect_to_loopback(address, *arguments, **options):
        with suppress(ValueError):
            if address[0] == "localhost" or ip_address(address[0]).is_loopback:
                return connect(address, *arguments, **options)
        raise ConnectionRefusedError(f"Tests stay on loopback, and {address[0]} is not")

    monkeypatch.setattr(addresses, "look_up", look_up)
    monkeypatch.setattr(socket, "create_connection", connect_to_loopback)
    return known
