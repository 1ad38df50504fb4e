"""What the walk times. Routes and commands come from the app, so a new one is either timed or named as left out."""

import os
import shlex
import socket
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
from typer.main import get_command
from typer.testing import CliRunner

from app.core.jobs.registry import RECONCILERS
from app.server.cli.main import command_line
from app.server.startup import prepare_storage
from benchmarks.walk.sizes import Ids, decisions_on, outcomes_of
from tests.everything import marked_rows
from tests.signing_in import PASSWORD
from tests.site import Site
from tests.whole.routes import address, routes_of

_DECISIONS = "/api/v1/projects/{slug}/decisions"
# Routes whose own parameters would name the wrong record, or none.
_ADDRESSES = {
    "/welcome": "/welcome?key={key}",
    "/api/v1/password-resets/{link_id}": "/api/v1/password-resets/{reset_id}",
    "/uploads/{upload_id}/predictions": "/uploads/{predictions_id}/predictions",
}
# Further views of routes whose work depends on the query, or on how far a project has come.
_VIEWS = [
    "/runs/{run_id}?question=_row",
    "/runs/{run_id}/gates?certify=95",
    "/runs/{run_id}/gates?target_accuracy=85&by=meta.source",
    "/runs/{run_id}/rows?question=mood&outcome=wrong",
    "/runs/{run_id}/slices?question=mood&by=meta.source",
    "/datasets/{dataset_id}/rows?text=ticket+107",
    f"{_DECISIONS}?text=ticket+10007",
    f"{_DECISIONS}?question=team&answer=tech",
    f"{_DECISIONS}?act=false",
    "/projects/{slug}/candidates/new?model=jev-latest&coverage=90",
    "/projects/{slug}/candidates/overview?holds=true",
    "/projects/{slug}/thresholds?history=moves",
    "/results?runs=all",
    "/projects/labeled",
    "/projects/service",
    "/projects/service/production",
    "/projects/service/decisions",
    "/projects/service/decisions/sample",
    "/api/v1/projects/service/decisions/wordings",
]
_COMMANDS = {
    "run": "--data rows.jsonl --config questions.json --cache a.jsonl",
    "report": "--cache a.jsonl",
    "thresholds": "--cache a.jsonl --target-accuracy 0.85 --out gates.json",
    "compare": "a.jsonl b.jsonl",
    "calibrate": "--cache a.jsonl --out calibration.json",
    "check": "--cache a.jsonl --thresholds thresholds.json",
    "baseline": "--cache a.jsonl",
    "pull": "{url}/api/v1/projects/{slug}/thresholds.json --out -",
    "status": "",
    "config export": "",
    "config plan": "projects.yaml",
    "config apply": "projects.yaml",
    "config schema": "",
    "token list": "",
    "user list": "",
}
# These change the server, so each is run once, in this order.
_CHANGING_COMMANDS = {
    "token create": "Walk --role reader",
    "token revoke": "{token_id}",
    "user invite": "invited@example.com",
    "user create": "walk@example.com",
    "user reset-password": "walk@example.com",
    "user sign-in-link": "walk@example.com",
    "user set-role": "walk@example.com editor",
    "user set-projects": "walk@example.com {slug}=viewer",
    "user disable": "walk@example.com",
    "user enable": "walk@example.com",
    "demo": "",
}
_SQLITE_COMMANDS = {"backup": "backup.db", "restore": "backup.db"}


class Unreached(Exception):
    """A step did not get to its work."""


@dataclass(frozen=True)
class Step:
    """`take` returns the bytes of the response. A step that is not `repeatable` does less the second time."""

    name: str
    take: Callable[[], int]
    repeatable: bool = True


def steps_of(site: Site, ids: Ids, folder: Path, database: str) -> tuple[list[Step], list[str]]:
    """List the steps, and the names of the API's writes and the commands that have none.

    Writes come last, so that they change nothing that is still to be timed. A form calls what its API route does.
    """

    def commands(arguments: dict[str, str], repeatable: bool) -> Iterator[Step]:
        for name, given in arguments.items():
            yield Step(f"jevboard {name}", partial(_command, folder, f"{name} {given.format_map(ids)}"), repeatable)

    def posts(bodies: dict[str, Any], repeatable: bool) -> Iterator[Step]:
        for path, body in bodies.items():
            take = partial(_request, site, "POST", address("/api/v1" + path, ids), body)
            yield Step(f"POST /api/v1{path}", take, repeatable)

    routes = [(method, path) for method, path, _ in routes_of(site.app)]
    reads = [path for method, path in routes if method == "GET"] + _VIEWS
    _write_files(site, ids, folder)
    steps = [
        *(Step(path, partial(_request, site, "GET", address(_ADDRESSES.get(path, path), ids))) for path in reads),
        # These two never end. Of their work, this is what could grow with the data.
        Step("jevboard serve", _open_storage),
        Step("jevboard worker", _look_for_work),
        *commands(_COMMANDS, repeatable=True),
        *posts(_previews(ids, folder), repeatable=True),
        *posts(_changes(site, ids), repeatable=False),
        *commands(_CHANGING_COMMANDS | (_SQLITE_COMMANDS if database == "SQLite" else {}), repeatable=False),
    ]
    writes = [f"{method} {path}" for method, path in routes if method not in ("GET", "HEAD") and "/api/" in path]
    timed = {step.name for step in steps}
    return steps, [name for name in [*writes, *_command_names(get_command(command_line()))] if name not in timed]


@contextmanager
def listening(site: Site) -> Iterator[str]:
    """Serve the app on a loopback port for the commands that call a server, and yield its address."""
    server = uvicorn.Server(uvicorn.Config(site.app, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        os.environ |= {"JEVBOARD_URL": url, "JEVBOARD_TOKEN": site.token("admin")}
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _previews(ids: Ids, folder: Path) -> dict[str, Any]:
    """Give a body for each POST that changes nothing."""
    goal, config = {"target_accuracy": 0.85}, {"file": (folder / "projects.yaml").read_text()}
    return {
        "/runs/{run_id}/recommendations": goal,
        "/runs/{run_id}/explorer": goal | {"by": "meta.source"},
        "/projects/{slug}/thresholds/preview": goal | {"run_id": ids["run_id"]},
        "/projects/{slug}/runs/estimate": {name: ids[name] for name in ("dataset_id", "question_set_id")},
        "/projects/{slug}/candidates/estimate": {"model": "jev-latest", "coverage": 0.9},
        "/projects/{slug}/erasures": {"text": "ticket 10007 ", "dry_run": True},
        "/config/plan": config,
        "/config/apply": config,
    }


def _changes(site: Site, ids: Ids) -> dict[str, Any]:
    """Give a body for each POST that makes something from what the server holds."""
    rows = marked_rows("", 100, 9_000)
    return {
        "/projects/{slug}/audits/pool": {},
        "/projects/{slug}/checks": {"run_id": ids["b"]},
        "/projects/{slug}/candidates": {"model": "jev-latest", "coverage": 0.95},
        "/projects/{slug}/decisions": {"decisions": decisions_on(site, rows)},
        "/projects/{slug}/outcomes": {"outcomes": outcomes_of(rows)},
        "/projects/{slug}/audits": {"size": 50, "of": "all", "seed": 1},
        "/projects/service/decisions/sample": {"size": 100, "seed": 1},
        "/projects/{slug}/queues": {"run_id": ids["run_id"], "size": 50, "seed": 1},
        "/queues/{queue_id}/next": {},
        "/monitors/{monitor_id}/run": None,
        "/projects/{slug}/thresholds": {"target_accuracy": 0.85, "run_id": ids["run_id"], "channel": "trial"},
        "/projects/{slug}/channels/{name}/pause": {},
        "/projects/{slug}/channels/{name}/resume": {},
    }


def _request(site: Site, method: str, path: str, body: object = None) -> int:
    response = site.http.request(method, path, json=body, follow_redirects=True)
    if not response.is_success:
        raise Unreached(f"HTTP {response.status_code} {response.text[:200] * (method == 'POST')}".strip())
    return len(response.content)


def _write_files(site: Site, ids: Ids, folder: Path) -> None:
    """Export what the commands read."""
    exports = {
        "a.jsonl": "/runs/{run_id}/cache.jsonl",
        "b.jsonl": "/runs/{b}/cache.jsonl",
        "rows.jsonl": "/datasets/{dataset_id}/rows.jsonl",
        "thresholds.json": "/projects/{slug}/thresholds.json",
        "questions.json": "/question-sets/{question_set_id}/config.json",
        "projects.yaml": "/config",
    }
    for name, path in exports.items():
        response = site.http.get(address("/api/v1" + path, ids), follow_redirects=True)
        (folder / name).write_bytes(response.raise_for_status().content)


def _open_storage() -> int:
    prepare_storage()
    return 0


def _look_for_work() -> int:
    """Find what is due, as a worker does every two seconds."""
    return len([job for reconciler in RECONCILERS for job in reconciler()])


def _command(folder: Path, line: str) -> int:
    """Run a command in this process, so that start-up does not hide how its work grows."""
    with chdir(folder):
        result = CliRunner().invoke(command_line(line.split()[0]), shlex.split(line), input=PASSWORD)
    expected = (0, 1) if line.startswith(("baseline", "check", "status")) else (0,)  # no pass, or no worker
    if result.exit_code not in expected or not isinstance(result.exception, SystemExit | None):
        raise Unreached(result.stderr.strip() or str(result.exception))
    return len(result.stdout_bytes)


def _command_names(group: Any, prefix: str = "jevboard") -> Iterator[str]:
    for name, command in group.commands.items():
        own = f"{prefix} {name}"
        yield from _command_names(command, own) if hasattr(command, "commands") else [own]
