"""Two real workers on Postgres, one of them frozen inside a transaction."""

import signal
import time

import psycopg

from tests.databases import postgres_only
from tests.team import eventually, tickets

IN_FLIGHT, ROWS = 4, 200


@postgres_only
def test_a_frozen_worker_is_replaced_and_sends_nothing_when_it_wakes(live):
    live.environment |= {"JEVBOARD_CONCURRENCY": str(IN_FLIGHT), "JEVBOARD_RATE_LIMIT": "25", "JEVBOARD_TIMEOUT": "5"}
    live.serve("--no-worker")
    workers = {}
    for key in ("key-of-one", "key-of-another"):
        live.environment["JEV_API_KEY"] = key
        workers[f"Bearer {key}"] = live.start_worker()
    run_id = live.start(tickets(ROWS))
    eventually(lambda: len(live.jev.calls) > 10, 150)

    # The worker is caught waiting for the run's row, so that it has that row when it is let through, frozen.
    url = live.environment["JEVBOARD_DATABASE_URL"].replace("+psycopg", "")
    with psycopg.connect(url) as database:
        database.execute("SELECT 1 FROM runs FOR UPDATE")
        blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        eventually(lambda: database.execute(blocked).fetchone()[0])
        time.sleep(0.5)
        frozen = live.jev.calls[-1].headers["Authorization"]
        workers[frozen].send_signal(signal.SIGSTOP)
    before = len(live.jev.calls)

    assert live.post(f"/runs/{run_id}/pause", expect=200)["status"] == "paused"
    live.post(f"/runs/{run_id}/resume", expect=200)
    eventually(lambda: len(live.jev.calls) > before, 120)
    workers[frozen].send_signal(signal.SIGCONT)

    eventually(lambda: live.get(f"/runs/{run_id}")["status"] == "done", 120, every=0.5)
    # On a slow machine the run outlasts the other's turn of 15 seconds, and either worker may be given the next.
    later = live.jev.calls[before:]
    assert frozen not in {call.headers["Authorization"] for call in later if call.at < later[0].at + 10}
    assert len({call.state for call in later}) == len(later)
    assert ROWS <= len(live.jev.calls) <= ROWS + IN_FLIGHT
    assert live.get(f"/runs/{run_id}/report")["questions"]["team"]["n"] == ROWS
