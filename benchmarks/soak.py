"""A long run with faults and kills, against the same run with none. Exits 1 if a target is missed.

The kills take turns between the worker alone and the whole server.
"""

import argparse
import random
from itertools import pairwise
from typing import Any, NamedTuple

from benchmarks.servers import databases, new_server
from benchmarks.tables import print_table, print_targets
from tests.jev_server import Response
from tests.live import Live
from tests.team import eventually, tickets

FAULTY_SHARE = 0.1
KILLS = 6
SETTINGS = {"rate_limit": 400, "concurrency": 32, "timeout": 3}
FAULTS = [
    Response(408),
    Response(429, headers={"retry-after-ms": 20}),
    Response(500, b"Internal Server Error"),
    Response(503),
    Response(529),
    Response(reset=True),
    Response(200, {"answers": {}}, cut=True),
    Response(200, b"<html>Please wait</html>"),
    Response(504, delay=SETTINGS["timeout"] + 1),
]


class Soaked(NamedTuple):
    same: bool
    faults: int
    paid_twice: int
    longest_gap: float


def figures(live: Live, run_id: int) -> dict[str, Any]:
    """All of the report but the calls' latency."""
    eventually(lambda: live.get(f"/runs/{run_id}")["status"] not in ("queued", "running"), 3600, every=0.5)
    live.finish(run_id)
    report: dict[str, Any] = live.get(f"/runs/{run_id}/report", slice="meta.source")
    return report | {"usage": {name: value for name, value in report["usage"].items() if "latency" not in name}}


def soak(database: str, rows: int) -> Soaked:
    with new_server(database, **SETTINGS) as live:
        live.serve()
        clean = figures(live, live.start(tickets(rows)))
    with new_server(database, **SETTINGS) as live:
        chance = random.Random(0)
        live.jev.latency = 0.02
        live.jev.fault = lambda _: chance.choice(FAULTS) if chance.random() < FAULTY_SHARE else None
        server = live.serve()
        run_id = live.start(tickets(rows))
        for kill in range(1, KILLS + 1):
            due = rows * kill // (KILLS + 1)
            eventually(lambda due=due: len(live.jev.calls) >= due, 600)
            if kill % 2:
                live.kill_worker(server)
            else:
                live.kill(server)
                server = live.serve()
        same = figures(live, run_id) == clean
        calls, paid = len(live.jev.calls), len(live.jev.paid)
    return Soaked(same, calls - paid, paid - rows, max(b.at - a.at for a, b in pairwise(live.jev.calls)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--rows", type=int, default=20_000)
    options = parser.parse_args()
    results = {database: soak(database, options.rows) for database in options.databases or databases()}
    print_table(
        ["Database", "Faults", "Kills", "Calls paid twice", "Longest wait, s"],
        ([name, f"{r.faults:,}", str(KILLS), str(r.paid_twice), f"{r.longest_gap:.1f}"] for name, r in results.items()),
    )
    in_flight = KILLS * SETTINGS["concurrency"]
    targets = [
        target
        for name, r in results.items()
        for target in (
            (f"The same report as a clean run: {name}", "the same" if r.same else "differs", r.same),
            (
                f"At most the {in_flight} calls in flight paid twice: {name}",
                str(r.paid_twice),
                r.paid_twice <= in_flight,
            ),
        )
    ]
    print_targets(targets)
    raise SystemExit(not all(met for _, _, met in targets))


if __name__ == "__main__":
    main()
