"""Both clients behind the same few calls, and a server that is as faulty as a test likes."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import zip_longest
from pathlib import Path

from jevboard_client import Gates
from tests.publishing.revisions.files import file_of
from tests.shared import missing

CLIENTS = Path(__file__).parents[2] / "clients"
REPLY = {"model": "jev-1.14.0", "answers": {"team": {"choice": "2", "confidence": 0.85}}}
ASKED = (
    '{"team":{"type":"choice","instructions":"Say \\"a\\": which?","criteria":{"10":null,"x":null,"2":{"3":0,"1":0}}}}'
)
FILE = file_of("team", definitions=json.loads(ASKED), provenance={"revision": 1})


def node():
    return shutil.which("node") or missing("Node is not on the PATH")


class Python:
    gates = None

    def connect(self, url, options):
        self.gates = Gates(url, **options)

    def from_file(self, path, on_model_change=None):
        self.gates = Gates.from_file(path, **({"on_model_change": on_model_change} if on_model_change else {}))

    def refresh_now(self):
        return self.gates.refresh_now()

    def decide(self, replies, metas=()):
        found = [self.gates.decide(reply, meta)._asdict() for reply, meta in zip_longest(replies, metas)]
        for each in found:
            del each["reply"], each["meta"]
            each["questions"] = {qid: one._asdict() for qid, one in each["questions"].items()}
        return found

    def log(self, reply, details, meta=None):
        return [self.gates.log(self.gates.decide(reply, meta=meta), **each) for each in details]

    def outcome(self, id, labels):
        self.gates.outcome(id, labels)

    def flush(self, timeout):
        return self.gates.flush(timeout)

    def facts(self):
        questions = json.dumps(self.gates.questions, separators=(",", ":"))
        return {name: getattr(self.gates, name) for name in ("model", "revision", "dropped")} | {"questions": questions}

    def end(self):
        if self.gates:
            self.gates.close()


class JavaScript:
    def __init__(self):
        command = [node(), "--no-warnings", Path(__file__).with_name("driver.mjs")]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, encoding="utf-8"
        )

    def __getattr__(self, step):
        def call(*given):
            print(json.dumps([step, *given], default=str), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())

        return call

    def end(self):
        """It exits by itself once its input ends."""
        if self.process.returncode is None:
            self.process.communicate(timeout=30)
        assert self.process.returncode == 0


class Stub(ThreadingHTTPServer):
    """Serves `file` and takes batches. Each of `faults` is used once, and then `fault`: a status, or a function."""

    def __init__(self, file=b""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.file, self.revision = f"http://127.0.0.1:{self.server_port}", file, 7
        self.faults, self.fault, self.requests, self.paths = [], None, [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    @property
    def posted(self):
        return [body for _, body in self.requests if body]


def cut_off(handler):
    handler.answer(200, handler.server.file[:-40], length=len(handler.server.file))


def garbled(handler):
    handler.answer(200, handler.server.file[:-40])


def dripping(handler):
    handler.answer(200, b"", length=1000)
    with suppress(OSError):
        for _ in range(1000):
            handler.wfile.write(b" ")
            time.sleep(0.05)


def hanging_up(handler):
    """After it has read the request."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, size = self.server, int(self.headers.get("Content-Length", 0))
        server.requests.append((self.headers, json.loads(self.rfile.read(size)) if size else None))
        server.paths.append(self.path)
        etag = f'"{hash(server.file)}"'
        if fault := server.faults.pop(0) if server.faults else server.fault:
            return fault(self) if callable(fault) else self.answer(fault, b"{}")
        if size:
            return self.answer(200, b'{"problems": []}')
        status, body = (304, b"") if self.headers["If-None-Match"] == etag else (200, server.file)
        return self.answer(status, body, ETag=etag, **{"Jevboard-Revision": server.revision})

    do_POST = do_GET

    def answer(self, status, body, length=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length or len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
