"""How fast thresholds.json is served, beside a bare FastAPI route: at rest, and during imports and a run. Needs wrk."""

import argparse
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx

from benchmarks.servers import databases, new_server
from benchmarks.tables import print_table, print_targets
from tests.live import Live, free_port
from tests.team import eventually, jsonl, tickets

CONNECTIONS = 32
TARGETS = {"at rest": 0.4, "during imports": 0.2}
BARE = """
import sys, fastapi, uvicorn
app, content = fastapi.FastAPI(), sys.stdin.buffer.read()

@app.get("/")
async def file():
    return fastapi.Response(content, media_type="application/json")

uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False)
"""


class Rate(NamedTuple):
    per_second: float
    errors: int


@contextmanager
def bare_route(content: bytes) -> Iterator[str]:
    """The floor: the same bytes from an async route with no token, parameter or middleware."""
    port = free_port()

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).content == content
        return False

    with subprocess.Popen([sys.executable, "-c", BARE, str(port)], stdin=subprocess.PIPE) as process:
        try:
            process.stdin.write(content)
            process.stdin.close()
            eventually(answers)
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.kill()


def load(url: str, token: str, seconds: int) -> Rate:
    """Errors are requests that failed, timed out or got an error status."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-H", f"Authorization: Bearer {token}", url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    trouble = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", output))
    return Rate(float(re.findall(r"Requests/sec:\s*(\S+)", output)[0]), sum(map(int, re.findall(r"\d+", trouble))))


def mean(rates: list[Rate]) -> Rate:
    return Rate(sum(rate.per_second for rate in rates) / len(rates), sum(rate.errors for rate in rates))


def keep_importing(live: Live, content: bytes, enough: threading.Event) -> None:
    while not enough.is_set():
        live.upload("/projects/desk/datasets", content)


def measure(database: str, rows: int, rounds: int, seconds: int) -> tuple[Rate, dict[str, Rate]]:
    """The bare route is only ever measured at rest, taking turns with ours."""
    with new_server(database, rate_limit=80) as live, ThreadPoolExecutor() as pool:
        live.serve()
        live.publish(live.run(tickets(300)))
        token = live.post("/tokens", {"name": "sdk", "role": "reader"})["token"]
        url = f"{live.url}/api/v1/projects/desk/thresholds.json"
        with bare_route(live.http.get(url).content) as bare_url:
            pairs = [(load(bare_url, token, seconds), load(url, token, seconds)) for _ in range(rounds)]

        live.jev.latency = 0.2
        run_id, enough = live.start(tickets(max(rows // 10, 5000))), threading.Event()
        importing = pool.submit(keep_importing, live, jsonl(tickets(rows)), enough)
        try:
            busy = [load(url, token, seconds) for _ in range(2 * rounds)]
            assert live.get(f"/runs/{run_id}")["status"] == "running"
        finally:
            enough.set()
        importing.result()
    bare, ours = (mean(list(rates)) for rates in zip(*pairs, strict=True))
    return bare, dict(zip(TARGETS, (ours, mean(busy)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", help="SQLite, Postgres or both")
    parser.add_argument("--rows", type=int, default=200_000, help="in each import")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=4, help="of load in each round")
    options = parser.parse_args()
    results = {
        name: measure(name, options.rows, options.rounds, options.seconds) for name in options.databases or databases()
    }
    print_table(
        ["Database", "A bare route, a second", *(f"`thresholds.json` {when}" for when in TARGETS)],
        (
            [name, *(f"{rate.per_second:,.0f}" for rate in (bare, *ours.values()))]
            for name, (bare, ours) in results.items()
        ),
    )
    print_targets(
        (
            f"{TARGETS[when]} of a bare route {when}, with no errors: {name}",
            f"{rate.per_second / bare.per_second:.2f}, {rate.errors} errors",
            rate.per_second >= TARGETS[when] * bare.per_second and not rate.errors,
        )
        for name, (bare, ours) in results.items()
        for when, rate in ours.items()
    )


if __name__ == "__main__":
    main()
