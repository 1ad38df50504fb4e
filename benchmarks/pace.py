"""How close a run comes to its rate limit, as the server that takes the calls sees it."""

import argparse
from bisect import bisect_left

from benchmarks.servers import databases, jev_eval_run, new_server
from benchmarks.tables import print_table, print_targets
from tests.team import tickets

LIMIT = 80
LATENCY = 0.2
PEER_ROWS = 100
WINDOW = 10


def pace(times: list[float]) -> tuple[float, int]:
    """Calls a second from the first call to the last reply, and the most calls in any window."""
    times = sorted(times)
    busiest = max(bisect_left(times, start + WINDOW) - index for index, start in enumerate(times))
    return len(times) / (times[-1] + LATENCY - times[0]), busiest


def measure(database: str, workers: int, rows: int) -> tuple[float, int]:
    with new_server(database, rate_limit=LIMIT) as live:
        live.jev.latency = LATENCY
        live.serve()
        for _ in range(workers - 1):
            live.spawn("worker")
        assert live.run(tickets(rows))["calls"] == rows
        return pace([call.at for call in live.jev.calls])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4800, help="a minute's worth spans several of the worker's turns")
    rows = parser.parse_args().rows
    with new_server("SQLite") as live:
        live.jev.latency = LATENCY
        jev_eval_run(live, tickets(PEER_ROWS))
        peer = pace([call.at for call in live.jev.calls])
    ours = {}
    for database in databases():
        workers = 2 if database == "Postgres" else 1
        ours[f"{database}, {workers} worker{'s' * (workers > 1)}"] = measure(database, workers, rows)
    print_table(
        ["Runner", "Calls a second", "Times jev-eval", f"Most in {WINDOW} s"],
        (
            [name, f"{rate:.1f}", f"{rate / peer[0]:.1f}", str(busiest)]
            for name, (rate, busiest) in ({"`jev-eval run`": peer} | ours).items()
        ),
    )
    print_targets(
        target
        for name, (rate, busiest) in ours.items()
        for target in (
            (f"At least 90% of the limit: {name}", f"{rate / LIMIT:.1%}", rate >= 0.9 * LIMIT),
            (f"At most {LIMIT * WINDOW} calls in {WINDOW} s: {name}", str(busiest), busiest <= LIMIT * WINDOW),
        )
    )


if __name__ == "__main__":
    main()
