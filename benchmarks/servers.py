"""What the service's benchmarks share: a real server on a new database, a loopback Jev, and jev-eval beside them."""

import json
import os
import re
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import make_url

from tests.databases import POSTGRES, postgres_database
from tests.jev_server import JevServer
from tests.live import Live, family
from tests.team import QUESTIONS, jsonl, plausible

_clocks: list[Callable[[], float]] = [time.perf_counter]


def databases() -> list[str]:
    if not POSTGRES:
        print("Postgres is left out, since JEVBOARD_TEST_POSTGRES does not name a server.\n")
    return ["SQLite", "Postgres"] if POSTGRES else ["SQLite"]


@contextmanager
def new_server(database: str, **settings: object) -> Iterator[Live]:
    """Not yet started. `settings` are JEVBOARD_ variables, in lower case and without the prefix."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        jev = stack.enter_context(JevServer())
        jev.answer = plausible()
        url = stack.enter_context(postgres_database()) if database == "Postgres" else ""
        settings |= {"data_dir": folder / "data", "database_url": url}
        environment = {f"JEVBOARD_{name.upper()}": str(value) for name, value in settings.items()}
        live = Live(environment | {"TYPESAFE_AI_BASE_URL": jev.url, "JEV_API_KEY": "key-for-benchmarks"}, folder, jev)
        stack.callback(live.close)
        yield live


def peak_megabytes(live: Live) -> float:
    """The peaks of all of its living processes, added up: at least what they ever held together. For Linux."""
    processes = [one for started in live.processes if started.poll() is None for one in family(started)]
    statuses = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) / 1024


def backends_of(database: str | None) -> Iterator[psutil.Process]:
    """Find the processes of a local Postgres that serve connections to this database. Autovacuum's are left out."""
    for process in psutil.process_iter(["cmdline"]) if database else ():
        title = " ".join(process.info["cmdline"] or ()).split()
        if database in title and "autovacuum" not in title:
            yield process


@contextmanager
def counting_cpu(database_url: str | None, processes: Iterable[psutil.Process] = ()) -> Iterator[None]:
    """Make `timed` count CPU time, for a busy machine: that of this process, some others and one database's backends.

    Postgres must be on this machine. A backend that has ended counts for as much as when it was last read.
    """
    name, others, used = database_url and make_url(database_url).database, list(processes), {0: 0.0}

    def clock() -> float:
        started = time.process_time()
        for each in [*others, *backends_of(name)]:
            with suppress(OSError):
                used[each.pid] = time.clock_gettime(~each.pid << 3 | 2)  # Linux's id for a process's CPU clock
        used[0] -= time.process_time() - started  # reading the clock does not count
        return time.process_time() + sum(used.values())

    _clocks.append(clock)
    try:
        yield
    finally:
        _clocks.pop()


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started = _clocks[-1]()
    result = work(*arguments, **options)
    return _clocks[-1]() - started, result


def jev_eval(live: Live, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command, run in the server's folder and against its loopback Jev."""
    command = [Path(sysconfig.get_path("scripts"), "jev-eval"), *arguments]
    environment = live.environment | {"TYPESAFE_AI_BASE_URL": f"{live.jev.url}/v1"}
    started = time.perf_counter()
    with (
        (live.folder / "jev-eval.log").open("w") as log,
        subprocess.Popen(command, env=environment, cwd=live.folder, stdout=log, stderr=log) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, Path(log.name).read_text()
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def jev_eval_run(live: Live, rows: list[dict[str, Any]], *options: str) -> float:
    (live.folder / "rows.jsonl").write_bytes(jsonl(rows))
    (live.folder / "questions.json").write_text(json.dumps({"questions": QUESTIONS}))
    files = "--data", "rows.jsonl", "--config", "questions.json", "--cache", "peer.jsonl"
    return jev_eval(live, "run", *files, *options)[0]
