"""What the walk times. Routes and commands come from the app, so a new one is either timed or named as left out."""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from typer.main import get_command
from typer.testing import CliRunner

from app.server.cli.main import app as command_line
from benchmarks.walk.sizes import Ids
from tests.everything import answering, marked_questions
from tests.site import Site
from tests.whole.routes import address, routes_of

_DECISIONS = "/api/v1/projects/{slug}/decisions"
# Further views of routes whose work depends on the query.
_VIEWS = [
    "/runs/{run_id}/gates?certify=95",
    "/runs/{run_id}/rows?question=mood&outcome=wrong",
    f"{_DECISIONS}?text=ticket+10007",
    f"{_DECISIONS}?question=team&answer=tech",
    f"{_DECISIONS}?act=false",
]
_COMMANDS = {
    "run": "--data rows.jsonl --config questions.json --cache a.jsonl",
    "report": "--cache a.jsonl",
    "thresholds": "--cache a.jsonl --target-accuracy 0.85 --out gates.json",
    "compare": "a.jsonl b.jsonl",
    "calibrate": "--cache a.jsonl --out calibration.json",
    "check": "--cache a.jsonl --thresholds thresholds.json",
    "baseline": "--cache a.jsonl",
    "status": "",
    "token list": "",
    "user list": "",
}


class Unreached(Exception):
    """A step did not get to its work."""


@dataclass(frozen=True)
class Step:
    """`take` returns the bytes of the response. A step that is not `repeatable` does less the second time."""

    name: str
    take: Callable[[], int]
    repeatable: bool = True


def steps_of(site: Site, ids: Ids, folder: Path) -> tuple[list[Step], list[str]]:
    """List the steps, and the names of the API's writes and the commands that have none.

    Writes come last, so that they change nothing that is still to be timed. A form calls what its API route does.
    """
    routes = [(method, path) for method, path, _ in routes_of(site.app)]
    reads = [path for method, path in routes if method == "GET"] + _VIEWS
    steps = [Step(path, partial(_request, site, "GET", address(path, ids))) for path in reads]
    _write_files(site, ids, folder)
    steps += [Step(f"jevboard {name}", partial(_command, folder, name, given)) for name, given in _COMMANDS.items()]
    for path, body, repeatable in _posts(ids):
        take = partial(_request, site, "POST", address("/api/v1" + path, ids), body)
        steps.append(Step(f"POST /api/v1{path}", take, repeatable))
    writes = [f"{method} {path}" for method, path in routes if method not in ("GET", "HEAD") and "/api/" in path]
    timed = {step.name for step in steps}
    return steps, [name for name in [*writes, *_command_names(get_command(command_line))] if name not in timed]


def _posts(ids: Ids) -> list[tuple[str, dict[str, Any], bool]]:
    """List each path with its body, and whether it is repeatable."""
    goal, run = {"target_accuracy": 0.85}, {"run_id": ids["run_id"]}
    new_run = {name: ids[name] for name in ("dataset_id", "question_set_id")}
    return [
        ("/runs/{run_id}/recommendations", goal, True),
        ("/runs/{run_id}/explorer", goal, True),
        ("/projects/{slug}/thresholds/preview", goal | run, True),
        ("/projects/{slug}/runs/estimate", new_run, True),
        ("/projects/{slug}/erasures", {"text": "ticket 10007 ", "dry_run": True}, True),
        ("/projects/{slug}/audits/pool", {}, False),
        ("/projects/{slug}/checks", {"run_id": ids["b"]}, False),
        ("/projects/{slug}/thresholds", goal | run | {"channel": "trial"}, False),
    ]


def _request(site: Site, method: str, path: str, body: object = None) -> int:
    response = site.http.request(method, path, json=body, follow_redirects=True)
    if not response.is_success:
        raise Unreached(f"HTTP {response.status_code}")
    return len(response.content)


def _write_files(site: Site, ids: Ids, folder: Path) -> None:
    """Export what the commands read."""
    exports = {
        "a.jsonl": "/runs/{run_id}/cache.jsonl",
        "b.jsonl": "/runs/{b}/cache.jsonl",
        "rows.jsonl": "/datasets/{dataset_id}/rows.jsonl",
        "thresholds.json": "/projects/{slug}/thresholds.json",
    }
    for name, path in exports.items():
        response = site.http.get(address("/api/v1" + path, ids), follow_redirects=True)
        (folder / name).write_bytes(response.raise_for_status().content)
    (folder / "questions.json").write_text(json.dumps({"questions": marked_questions("")}))
    site.jev.answer, site.jev.fault = answering(""), lambda call: None


def _command(folder: Path, name: str, arguments: str) -> int:
    """Run a command in this process, so that start-up does not hide how its work grows. 1 is a failed check."""
    with chdir(folder):
        result = CliRunner().invoke(command_line, shlex.split(f"{name} {arguments}"))
    if result.exit_code > 1 or not isinstance(result.exception, SystemExit | None):
        raise Unreached(str(result.exception))
    return len(result.stdout_bytes)


def _command_names(group: Any, prefix: str = "jevboard") -> Iterator[str]:
    for name, command in group.commands.items():
        own = f"{prefix} {name}"
        yield from _command_names(command, own) if hasattr(command, "commands") else [own]
