import signal
import sys

import pytest

from tests.databases import one_database
from tests.live import alive
from tests.team import eventually, tickets


@pytest.mark.parametrize(
    ("database", "separate_worker"), [("sqlite", False), ("postgres", True)], indirect=["database"]
)
def test_a_stop_signal_waits_for_calls_in_flight_so_none_is_paid_twice(live, separate_worker):
    live.environment["JEVBOARD_CONCURRENCY"] = "8"
    if separate_worker:
        live.serve("--no-worker")
        assert live.command("status").returncode == 1

    def start():
        return live.start_worker() if separate_worker else live.serve()

    working = start()
    live.jev.latency = 2.0
    run_id = live.start(tickets(100))
    eventually(lambda: len(live.jev.calls) >= 9)
    working.send_signal(signal.SIGTERM)
    eventually(lambda: "Waiting for calls in flight" in live.log.read_text())
    working.send_signal(signal.SIGTERM)
    assert working.wait(120) == 0
    assert len(live.jev.calls) < 100

    live.jev.latency = 0.0
    working = start()
    assert live.finish(run_id)["calls"] == len(live.jev.calls) == 100
    assert live.command("status").returncode == 0
    working.send_signal(signal.SIGINT)
    assert working.wait(120) == 0
    assert "Traceback" not in live.log.read_text()


@one_database
def test_the_servers_worker_is_replaced_when_it_dies_and_ends_with_the_server(live):
    (live.folder / "app.py").write_text("raise SystemExit('a package of the user, beside the server')")
    live.program = (sys.executable, "-P", "-m", "app")
    server = live.serve()
    live.jev.latency = 0.02
    run_id = live.start(tickets(600))
    eventually(lambda: live.jev.calls)
    live.kill_worker(server)
    assert live.finish(run_id)["rows_done"] == 600
    assert "The worker ended with status -9" in live.log.read_text()

    worker = live.worker_of(server)
    live.kill(server)
    eventually(lambda: not alive(worker), 10)
