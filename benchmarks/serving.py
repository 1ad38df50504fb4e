"""How fast thresholds.json is served while the server is busy with a run and with imports. Needs wrk."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from benchmarks.servers import databases, new_server
from benchmarks.tables import print_table, print_targets
from tests.live import Live
from tests.team import jsonl, tickets

CONNECTIONS = 32
ROUNDS = 6
SECONDS = 4
PATHS = ("/healthz", "/api/v1/projects/desk/thresholds.json")


def load(url: str, token: str) -> tuple[int, int]:
    """The requests that were answered, and those that failed, timed out or got an error status."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "-H", f"Authorization: Bearer {token}", url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    trouble = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", output))
    return int(re.findall(r"(\d+) requests in", output)[0]), sum(map(int, re.findall(r"\d+", trouble)))


def keep_importing(live: Live, content: bytes, enough: threading.Event) -> None:
    while not enough.is_set():
        live.upload("/projects/desk/datasets", content)


def measure(database: str) -> tuple[float, float, int]:
    """Requests a second for each of PATHS, which take turns so that both meet the same load, and all errors."""
    with new_server(database, rate_limit=80) as live, ThreadPoolExecutor() as pool:
        live.serve()
        live.publish(live.run(tickets(300)))
        token = live.command("token", "create", "sdk", "--role", "reader", check=True).stdout.strip()
        live.jev.latency = 0.2
        run_id, enough = live.start(tickets(20_000)), threading.Event()
        importing = pool.submit(keep_importing, live, jsonl(tickets(200_000)), enough)
        try:
            rounds = [[load(live.url + path, token) for path in PATHS] for _ in range(ROUNDS)]
        finally:
            enough.set()
        assert live.get(f"/runs/{run_id}")["status"] == "running"
        importing.result()
    health, thresholds = (sum(one[index][0] for one in rounds) / (ROUNDS * SECONDS) for index in (0, 1))
    return health, thresholds, sum(errors for one in rounds for _, errors in one)


def main() -> None:
    results = {database: measure(database) for database in databases()}
    print_table(
        ["Database", "`/healthz` a second", "`thresholds.json` a second", "Errors"],
        ([name, f"{health:.0f}", f"{ours:.0f}", str(errors)] for name, (health, ours, errors) in results.items()),
    )
    print_targets(
        (f"No errors, and a third of `/healthz`: {name}", f"{ours / health:.2f}", ours >= health / 3 and not errors)
        for name, (health, ours, errors) in results.items()
    )


if __name__ == "__main__":
    main()
