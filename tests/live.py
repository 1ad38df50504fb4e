"""Real `jevboard` processes."""

import os
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.proxy import nginx
from tests.team import Team, eventually, plausible

_DOING_JOBS = """
import datetime, os, pathlib, time
from app.core.db.engine import transaction
from app.core.jobs import status, tasks, turns
from app.server import features

features.register_tasks()
tasks.KEPT_FOR = datetime.timedelta(days=36_500)  # a snapshot has its jobs however old it is
while True:
    with transaction() as session:
        status.beat(session, 2)
    pathlib.Path(f"doing-jobs-{os.getpid()}").touch()
    for turn in tasks.unended_jobs():
        turns.take_turn(turn.subject)
    time.sleep(0.05)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def family(process):
    """A process and all that it has started."""
    head = psutil.Process(process.pid)
    return [head, *head.children(recursive=True)]


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Live(Team):
    """Change `environment` before `serve`. Everything that it starts is killed at the end of the test."""

    def __init__(self, environment, folder, jev=None, program=(sys.executable, "-m", "app")):
        self.program = program
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = os.environ | environment | {"JEVBOARD_PORT": str(self.port), "PYTHONUNBUFFERED": "1"}
        self.folder, self.jev = folder, jev
        self.log = folder / "jevboard.log"
        self.processes = []
        self.http, self.trust = None, True

    def command(self, *arguments, **options):
        command = [*self.program, *arguments]
        return subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True, **options)

    def spawn(self, *arguments, program=None):
        with self.log.open("a") as log:
            command = [*(program or self.program), *arguments]
            self.processes.append(
                subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
            )
        return self.processes[-1]

    def serve(self, *arguments):
        """Start the server, or start it again, and wait until it answers and knows of its worker."""
        server = self.spawn("serve", *arguments)
        if self.http is None:
            token = self.command("token", "create", "tests", "--role", "admin", check=True).stdout.strip()
            headers = {"Authorization": f"Bearer {token}"}
            self.http = httpx.Client(base_url=self.url, headers=headers, timeout=600, verify=self.trust)
        eventually(lambda: self.answers(server))
        if "--no-worker" not in arguments:
            eventually(lambda: self.http.get("/readyz").json().get("worker_alive"))
        return server

    def start_worker(self):
        """Start `jevboard worker`, and wait until it is at work."""
        worker = self.spawn("worker")
        eventually(lambda: f"The worker has started, as process {worker.pid}" in self.log.read_text())
        return worker

    def do_jobs(self):
        """Beside `serve --no-worker`: start a process that does jobs, such as downloads, and no other work."""
        process = self.spawn(program=(sys.executable, "-c", _DOING_JOBS))
        eventually(lambda: (self.folder / f"doing-jobs-{process.pid}").exists())
        return process

    def kill(self, process):
        """As kill -9 does. A server's worker is left to end by itself."""
        process.kill()
        process.wait()

    def worker_of(self, server):
        """The server's child, as a psutil.Process, once it has one."""
        return eventually(lambda: [child for child in psutil.Process(server.pid).children() if alive(child)])[0]

    def kill_worker(self, server):
        """Kill only the server's worker. The server starts another."""
        worker = self.worker_of(server)
        worker.kill()
        eventually(lambda: not alive(worker))

    def close(self):
        children = [child for each in self.processes if each.poll() is None for child in family(each)[1:]]
        for process in self.processes:
            self.kill(process)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        if self.http:
            self.http.close()

    def answers(self, server):
        assert server.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200
        return False


@pytest.fixture
def proxy(request):
    """How `live` is reached: through nginx by "http" or "https", or directly. Tests with a browser go through it."""
    return "http" if "page" in request.fixturenames else None


@pytest.fixture
def live(database, jev, proxy, tmp_path):
    calling = {"TYPESAFE_AI_BASE_URL": jev.url, "JEV_API_KEY": "key-for-tests", "JEVBOARD_RATE_LIMIT": "2000"}
    jev.answer = plausible()
    live = Live(database | calling, tmp_path, jev)
    with ExitStack() as stack:
        if proxy:
            live.url = stack.enter_context(nginx(tmp_path, proxy, free_port(), live.port))
            live.environment["JEVBOARD_BASE_URL"] = live.url
        if proxy == "https":
            live.trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        yield live
    live.close()
    if live.log.exists():
        print(live.log.read_text()[-6000:])
