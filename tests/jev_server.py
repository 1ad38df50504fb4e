"""A loopback server that speaks Jev's protocol: it replays or makes up answers, injects faults and counts calls."""

import hashlib
import json
import random
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Response:
    """What a fault sends in place of an answer. `cut` promises more bytes than it sends; `reset` sends none."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    cut: bool = False
    reset: bool = False


@dataclass
class Call:
    at: float
    body: dict
    headers: dict
    status: int | None = None

    @property
    def state(self):
        return self.body["state"]


def state_key(state):
    return json.dumps(state, sort_keys=True)


def made_up_answer(state, question):
    """The same answer for the same state and question, whatever else is asked."""
    chance = random.Random(hashlib.sha256(json.dumps([state, question]).encode()).digest())
    if question["type"] == "noul":
        return {"type": "noul", "noul": round(chance.random(), 2)}
    confidence = round(chance.uniform(0.3, 1), 2)
    if question["type"] == "choice":
        return {"type": "choice", "choice": chance.choice(list(question["criteria"])), "confidence": confidence}
    return {"type": "score", "score": chance.randrange(len(question["criteria"])), "confidence": confidence}


def made_up_answers(state, questions):
    answers = {qid: made_up_answer(state, question) for qid, question in questions.items()}
    return {"answers": answers, "usage": {"input_tokens": 100}}


class JevServer:
    """Set `answer(state, questions) -> body`, `fault(call) -> Response | None`, `version` and `latency` at any time."""

    def __init__(self, host="127.0.0.1", port=0):
        self.calls = []
        self.version = "jev-1.14.0"
        self.path = "/v1/systemone"
        self.latency = 0.0
        self.fault = lambda call: None
        self.answer = made_up_answers
        self._server = _Server((host, port), _Handler)
        self._server.jev = self
        self.url = f"http://{host}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._server.socket.shutdown(socket.SHUT_RDWR)  # wakes the loop, which would sleep until its next poll
        self._server.shutdown()
        self._server.server_close()

    @property
    def paid(self):
        return [call for call in self.calls if call.status == 200]

    def replay(self, folder):
        """Answer as Jev did for a recorded set. A repeated state gets its first answer."""
        recorded = {}
        with (folder / "labeled.jsonl").open("rb") as rows, (folder / "answers.jsonl").open("rb") as answers:
            for row, answer in zip(rows, answers, strict=True):
                recorded.setdefault(state_key(json.loads(row)["state"]), json.loads(answer))

        def answer(state, questions):
            body = recorded[state_key(state)]
            return body | {"answers": {qid: body["answers"][qid] for qid in questions}}

        self.answer, self.version = answer, None

    def respond(self, call):
        if fault := self.fault(call):
            return fault
        body = ({"model": self.version} if self.version else {}) | self.answer(call.state, call.body["questions"])
        call.status = 200
        return Response(200, body, {"x-typesafe-request-id": f"req_{len(self.calls)}"}, self.latency)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients are killed in mid-call on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(time.monotonic(), body, dict(self.headers))
        self.server.jev.calls.append(call)
        response = self.server.jev.respond(call) if urlsplit(self.path).path == self.server.jev.path else Response(404)
        time.sleep(response.delay)
        self.close_connection = response.cut or response.reset
        if response.reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        payload = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        with suppress(OSError):
            self.send_response(response.status)
            for name, value in (response.headers | {"Content-Length": len(payload) + 10 * response.cut}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass
