"""The Python client keeps fetching and sending in each kind of process that a service runs in."""

import dataclasses
import enum
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import pydantic
import pytest

import jevboard_client
from jevboard_client import Gates
from tests.clients.drivers import REPLY
from tests.team import eventually

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(jevboard_client.__file__).parents[1])}
SERVICE = """
from jevboard_client import Gates
gates = Gates({url!r}, "desk", "secret", refresh=0.05, timeout=20)

def handle(id):
    decision = gates.decide({reply})
    gates.log(decision, id=id)
    return decision.revision

def application(request, start):
    start("200 OK", [])
    return [str(handle(request["QUERY_STRING"])).encode()]
"""
POOLS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from service import handle

if __name__ == "__main__":
    context = multiprocessing.get_context({method!r})
    with context.Pool(2) as pool:
        pool.map(handle, range(20))
    with ProcessPoolExecutor(2, context) as pool:
        list(pool.map(handle, range(20, 40)))
"""
SERVERS = {
    "pyuwsgi": "--master --processes=2 --die-on-term --module=service --http-socket=fd://{}",
    "gunicorn": "--preload --workers=2 --bind=fd://{} service",
}


@pytest.fixture
def service(stub, tmp_path):
    (tmp_path / "service.py").write_text(SERVICE.format(url=stub.url, reply=REPLY))
    return stub


def logged_ids(server):
    return sorted(int(one["id"]) for body in server.posted for one in body["decisions"])


@contextmanager
def serving(name, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [Path(sys.executable).with_name(name), *SERVERS[name].format(listener.fileno()).split()]
        environment = ENVIRONMENT | {"HOME": str(folder)}
        with subprocess.Popen(command, cwd=folder, env=environment, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.terminate()


@pytest.mark.slow
@pytest.mark.parametrize("name", SERVERS)
def test_a_preforked_worker_refreshes_and_sends_all_by_its_end(service, tmp_path, name):
    revisions = []
    with serving(name, tmp_path) as url:

        def ask():
            revisions.append(httpx.get(f"{url}/?{len(revisions)}", timeout=60).text)

        ask()
        service.revision = 8
        eventually(lambda: ask() or revisions[-6:] == ["8"] * 6)
    assert (revisions[0], logged_ids(service)) == ("7", list(range(len(revisions))))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_pool_sends_every_decision(service, tmp_path, method):
    (tmp_path / "pools.py").write_text(POOLS.format(method=method))
    subprocess.run([sys.executable, "pools.py"], cwd=tmp_path, env=ENVIRONMENT, check=True, timeout=120)
    assert logged_ids(service) == list(range(40))


def test_a_serverless_function_fetches_and_sends_on_use(stub, monkeypatch, caplog):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "triage")
    with Gates(stub.url, "desk", "secret", refresh=1e-6, timeout=20) as gates:
        stub.revision = 8
        assert (gates.decide(REPLY).revision, gates.revision) == (7, 8)
        gates.log(gates.decide(REPLY), id=0)
        assert logged_ids(stub) == [0]

        stub.faults = [503]
        gates.log(gates.decide(REPLY), id=1), gates.log(gates.decide(REPLY), id=2)
        assert (logged_ids(stub), "Cannot send decisions" in caplog.text) == ([0, 1], True)
        assert (gates.flush(), logged_ids(stub)) == (True, [0, 1, 1, 2])

        with patch("time.time", return_value=time.time() + 120):
            gates.decide(REPLY)
        assert "is not being refreshed" in caplog.text


def test_a_process_that_may_start_no_thread_still_sends(stub, monkeypatch):
    start = threading.Thread.start

    def refuse_the_clients(thread):
        if thread.name.startswith("jevboard-client"):
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", refuse_the_clients)
    with Gates(stub.url, "desk", "secret", timeout=20) as gates:
        gates.log(gates.decide(REPLY), id=0)
        assert (gates.revision, logged_ids(stub)) == (7, [0])


def test_a_services_own_values_are_logged_as_their_values(stub):
    tier, key = enum.Enum("Tier", {"GOLD": "gold"}), uuid.UUID(int=1)
    customer = pydantic.create_model("Customer", id=uuid.UUID, tier=tier)(id=key, tier=tier.GOLD)
    ticket = dataclasses.make_dataclass("Ticket", ["customer", "at"])(customer, datetime(2026, 5, 1, tzinfo=UTC))
    numbers = {"n": np.int64(3), "p": np.float32(0.5), "ok": np.bool_(True), "row": np.array([1, 2])}
    keys = {key: float("nan"), tier.GOLD: np.array([np.inf]), np.int64(4): {"a"}}
    with Gates(stub.url, "desk", "secret", timeout=20) as gates:
        gates.log(gates.decide(REPLY), state=ticket, meta=numbers, id=key)
        gates.log(gates.decide(REPLY), meta=keys, id=tier.GOLD)
        gates.outcome(np.int64(5), {"team": tier.GOLD})

    first, second = (one for body in stub.posted for one in body.get("decisions", ()))
    assert first["state"] == {"customer": {"id": str(key), "tier": "gold"}, "at": "2026-05-01T00:00:00+00:00"}
    assert (first["id"], first["meta"]) == (str(key), {"n": 3, "p": 0.5, "ok": True, "row": [1, 2]})
    assert (second["id"], second["meta"]) == ("gold", {str(key): "NaN", "gold": ["Infinity"], "4": ["a"]})
    assert stub.posted[-1] == {"outcomes": [{"id": "5", "labels": {"team": "gold"}}]}
