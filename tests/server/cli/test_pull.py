import hashlib
import json
import os
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from jevboard.formats.thresholds import MAX_THRESHOLDS_BYTES
from tests.jev_server import Response

TOKEN = "a-token-for-tests"


def file(threshold, **changes):
    gate = {"type": "choice", "threshold": threshold, "accuracy": 0.95, "coverage": 0.6, "n": 400}
    return json.dumps({"version": 1, "model": "jev-latest", "questions": {"team": gate}} | changes).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        response = self.server.response
        etag = f'"{hashlib.sha256(response.body).hexdigest()}"'
        if response.status == 200 and self.headers["If-None-Match"] == etag:
            response = Response(304)
        self.server.statuses.append(response.status)
        if response.delay:
            self.server.closing.wait(response.delay)
        if not response.reset:
            with suppress(OSError):
                self.send_response(response.status)
                for name, value in (response.headers | {"Content-Length": len(response.body) + response.cut}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(response.body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.statuses, server.response = [], [], Response(200, file(0.8))
        server.url, server.closing = f"http://127.0.0.1:{server.server_port}/thresholds.json", threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def server(shell, monkeypatch):
    monkeypatch.setenv("JEVBOARD_TOKEN", f"{TOKEN}\n")
    with serving() as server:
        yield server


def test_pull_writes_the_served_bytes_and_touches_the_file_only_when_they_change(shell, server):
    line = f"pull {server.url} --out gates.json"
    shell(line)
    assert Path("gates.json").read_bytes() == file(0.8)
    assert server.requests[0]["Authorization"] == f"Bearer {TOKEN}"
    with open("gates.json", "rb") as reader:
        assert "up to date" in shell(line).err
        assert os.path.samestat(os.stat("gates.json"), os.fstat(reader.fileno()))
        server.response = Response(200, file(0.9))
        shell(line)
        assert reader.read() == file(0.8)
    assert (Path("gates.json").read_bytes(), os.listdir()) == (file(0.9), ["gates.json"])
    assert server.statuses == [200, 304, 200]


def test_a_damaged_local_file_is_fetched_again(shell, server):
    Path("gates.json").write_bytes(file(0.8)[:20])
    shell(f"pull {server.url} --out gates.json")
    assert Path("gates.json").read_bytes() == file(0.8)


def test_out_dash_prints_only_the_file(shell, server):
    assert shell(f"pull {server.url} --out -").out.encode() == file(0.8)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Response(401, json.dumps({"detail": f"{TOKEN} is unknown."}).encode()), "JEVBOARD_TOKEN"),
        (Response(404, b'{"detail": "Nothing is published."}'), "Nothing is published"),
        (Response(502, b"<html>"), "HTTP 502"),
        (Response(200, b"<html>Sign in</html>"), "cannot be read"),
        (Response(200, b""), "empty"),
        (Response(200, file(0.9, version=2)), "version"),
        (Response(200, file(0.9, composite=None)), "null"),
        (Response(200, file(0.9, questions={})), "no gates"),
        (Response(200, file(90)), "threshold"),
        (Response(200, b" " * MAX_THRESHOLDS_BYTES + file(0.9)), "larger than"),
        (Response(200, file(0.9), {"Content-Encoding": "gzip"}), "request failed"),
        (Response(200, file(0.9), cut=True), "request failed"),
        (Response(reset=True), "request failed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_failure_keeps_the_last_good_file(shell, server, response, message):
    Path("gates.json").write_bytes(file(0.8))
    server.response = response
    ran = shell(f"pull {server.url} --out gates.json", 2)
    assert message in ran.err
    assert TOKEN not in ran.err
    assert (Path("gates.json").read_bytes(), os.listdir()) == (file(0.8), ["gates.json"])


def test_a_silent_server_is_given_up_on(shell, server):
    server.response = Response(200, file(0.8), delay=60)
    assert "within 0.1 seconds" in shell(f"pull {server.url} --out gates.json --timeout 0.1", 2).err


def test_a_304_that_was_not_asked_for_is_a_failure(shell, server):
    server.response = Response(304)
    shell(f"pull {server.url} --out gates.json", 2)
    assert os.listdir() == []


def test_the_token_does_not_cross_a_redirect(shell, server):
    with serving() as other:
        server.response = Response(302, headers={"Location": other.url})
        assert other.url in shell(f"pull {server.url} --out gates.json", 2).err
    assert other.requests == []


@pytest.mark.parametrize("url", ["thresholds.json", "file:gates.json", "http://", "http://127.0.0.1:99999/"])
def test_an_address_that_is_not_whole_is_refused(shell, url):
    assert "http:// or https://" in shell(f"pull {url} --out gates.json", 2).err
