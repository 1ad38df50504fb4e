"""How long short commands and a restart take, each beside a peer. Both are mostly the time to import code."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.recommendation import enlarged
from benchmarks.recorded import recorded
from benchmarks.servers import new_server, timed
from benchmarks.tables import print_table, print_targets
from tests.live import Live
from tests.team import eventually, tickets

ROWS = 400
COMMANDS = {
    "report": ["--cache", "run.jsonl"],
    "check": ["--cache", "run.jsonl", "--thresholds", "thresholds.json"],
    "compare": ["run.jsonl", "run.jsonl"],
}
IMPORTS = "import fastapi, uvicorn, sqlalchemy, alembic, jinja2, numpy"


class Seconds(NamedTuple):
    wall: float
    cpu: float


Timing = Callable[[], Seconds]


def whole(folder: Path, program: str, *arguments: str) -> Seconds:
    """Time a program of this environment from its start to its exit."""
    started = time.perf_counter()
    command = [Path(sysconfig.get_path("scripts"), program), *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Seconds(time.perf_counter() - started, usage.ru_utime + usage.ru_stime)


def restart(live: Live, first_requests: dict[str, Callable[[], object]], waits: dict[str, list[float]]) -> Seconds:
    """Time `jevboard serve` until it answers. The CPU time is the web process's, without its worker's.

    Then add to `waits` how long each of the first requests takes, since they would pay for whatever was put off.
    """
    started = time.perf_counter()
    server = live.spawn("serve")
    eventually(lambda: live.answers(server))
    wall, used = time.perf_counter() - started, psutil.Process(server.pid).cpu_times()
    for name, request in first_requests.items():
        waits.setdefault(name, []).append(timed(request)[0])
    server.terminate()
    server.wait()
    return Seconds(wall, used.user + used.system)


def prepare(live: Live) -> dict[str, Callable[[], object]]:
    """Give the server a dataset, and return the requests to make after each restart."""
    server = live.serve()
    live.dataset(tickets(20))
    server.terminate()
    server.wait()
    return {
        "A list, by the API": lambda: live.get("/projects"),
        "A project's overview": lambda: live.http.get("/projects/desk").raise_for_status(),
        "An import, which the worker does": lambda: live.dataset(tickets(20)),
    }


def in_turn(ours: Timing, peer: Timing, repeats: int) -> list[Seconds]:
    """Return the median of each. They take turns, after one turn that is not counted."""
    turns = [(ours(), peer()) for _ in range(repeats + 1)][1:]
    return [Seconds(*map(statistics.median, zip(*side, strict=True))) for side in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    for package in ("app", "jevboard", "migrations"):  # pip has compiled the peers, as it would a wheel of ours
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    found, waits = {}, dict[str, list[float]]()
    with tempfile.TemporaryDirectory() as name, new_server("SQLite") as live:
        run = partial(whole, Path(name))
        lines = (json.dumps(record) + "\n" for record in enlarged(recorded("support-tickets"), ROWS))
        Path(name, "run.jsonl").write_text("".join(lines), encoding="utf-8")
        run("jevboard", "thresholds", "--cache", "run.jsonl", "--max-escalation", "0.3")
        for command, arguments in COMMANDS.items():
            ours, peer = (partial(run, program, command, *arguments) for program in ("jevboard", "jev-eval"))
            found[f"`{command}` on {ROWS} rows, beside jev-eval's", 2.5] = in_turn(ours, peer, repeats)
        imports = partial(run, sys.executable, "-c", IMPORTS)
        found["A restart, beside the imports", 2] = in_turn(
            partial(restart, live, prepare(live), waits), imports, repeats
        )
    print_table(
        ["What", "Seconds", "The peer's", "CPU seconds", "The peer's"],
        (
            [what, *(f"{seconds:.3f}" for seconds in (ours.wall, peer.wall, ours.cpu, peer.cpu))]
            for (what, _), (ours, peer) in found.items()
        ),
    )
    print_table(
        ["The first requests after a restart, one after another", "Seconds"],
        ([name, f"{statistics.median(seconds):.3f}"] for name, seconds in waits.items()),
    )
    print_targets(
        (
            f"{what}: at most {most} times",
            f"{ours.wall / peer.wall:.1f}, and {ours.cpu / peer.cpu:.1f} in CPU time",
            ours.wall <= most * peer.wall,
        )
        for (what, most), (ours, peer) in found.items()
    )


if __name__ == "__main__":
    main()
