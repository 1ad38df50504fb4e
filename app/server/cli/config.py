"""`jevboard config`: keep projects in a file. The server reads, plans and applies it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from app.server.cli.fetch import call_api
from app.server.cli.output import FAILED, STANDARD_OUTPUT, note, say, say_json, write_out
from jevboard.errors import InputError, Problem
from jevboard.formats.config_syntax import config_text
from jevboard.formats.text import NotText

CHANGES = 2
_VARIABLE = re.compile(r"""\burl["']?\s*:[^$:]*\$\{(\w+)\}""")
_SECONDS = 300
_MOST_BYTES = 3 * 2**20  # so that, as JSON, it fits in a request

config = typer.Typer(help="Keep projects in a file. Set JEVBOARD_URL and JEVBOARD_TOKEN.", no_args_is_help=True)
File = Annotated[Path, typer.Argument(metavar="FILE", help="The file of projects, in YAML.")]


class _Command(TyperCommand):
    """Exits with 1 for any error, a mistyped option included, since 2 means that a plan has changes."""

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _failing():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _failing():
            return super().invoke(ctx)


@contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        message = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
        note(*f"jevboard: {message}".split("\n"))
        raise typer.Exit(FAILED) from None
    except typer.TyperException as error:
        error.exit_code = FAILED
        raise


@config.command(cls=_Command)
def export(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="[SLUG]...", help="By default, all projects.")] = None,
) -> None:
    """Print the projects' configuration as YAML. It has no data, results or secrets."""
    write_out(STANDARD_OUTPUT, _call("GET", "", params={"project": slugs or []}).content)


@config.command(cls=_Command)
def plan(file: File) -> None:
    """Show what applying a file would change. Exits with 0 for nothing, 2 for something and 1 for an error."""
    planned = _call("POST", "/plan", json=_request(file)).json()
    _show(planned, "to make")
    raise typer.Exit(CHANGES if planned["changes"] else 0)


@config.command(cls=_Command)
def apply(
    file: File,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before a shorter retention deletes data.")] = False,
) -> None:
    """Make the changes that plan shows, all of them or none."""
    request = _request(file)
    planned = _call("POST", "/plan", json=request).json()
    changes = planned["changes"]
    if any(change["removes"] for change in changes) and all(change["allowed"] for change in changes) and not yes:
        _show(planned, "to make")
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError("Nothing was changed. A shorter retention deletes data: confirm it with --yes.")
        if not typer.confirm("This deletes data for good. Apply it?", err=True):
            raise InputError("Nothing was changed.")
    if changes:
        applied = _call("POST", "/apply", json=request | {"fingerprint": planned["fingerprint"]}).json()
        counted = zip(applied["changes"], changes, strict=False)  # there are none if another apply came first
        planned = applied | {"changes": [made | {"removes": shown["removes"]} for made, shown in counted]}
    _show(planned, "made")


@config.command(cls=_Command)
def schema() -> None:
    """Print the file's JSON Schema, for editors. It needs no server."""
    from app.housekeeping.config.schemas import json_schema

    say_json(json_schema())


def _request(file: Path) -> dict[str, Any]:
    """Read a file, and the variables that it names as addresses. No other variable is sent."""
    with file.open("rb") as opened:
        try:
            text = config_text(opened.read(_MOST_BYTES + 1), _MOST_BYTES)
        except NotText as error:
            lines = [Problem(problem.line, "This is not text.") for problem in error.problems]
            raise InputError(f"Save {file} as UTF-8.", lines) from None
    values = {name: os.environ[name] for name in _VARIABLE.findall(text) if name in os.environ}
    return {
        "file": text,
        "variables": {name: os.fsencode(value).decode(errors="replace") for name, value in values.items()},
    }


def _call(method: str, path: str, **request: Any) -> Any:
    if not (server := os.environ.get("JEVBOARD_URL", "").strip()):
        raise InputError("Set JEVBOARD_URL to the server's address, and JEVBOARD_TOKEN to a token.")
    url = f"{server.rstrip('/').removesuffix('/api/v1')}/api/v1/config{path}"
    return call_api(method, url, os.environ.get("JEVBOARD_TOKEN", "").strip(), _SECONDS, **request)


def _show(planned: dict[str, Any], verb: str) -> None:
    changes = planned["changes"]
    for project, its_changes in groupby(changes, lambda change: change["project"]):
        say(project or "All projects")
        for change in its_changes:
            say(f"  {change['summary']}" + ("" if change["allowed"] else f" (takes the {change['role']} role)"))
            say(*(f"      {detail}" for detail in change["details"]))
            if change["removes"]:
                say(f"    ! {change['removes']}")
        say("")
    for one in planned["notes"]:
        place = ", ".join(filter(None, [one["project"], one["line"] and f"line {one['line']}"]))
        say(f"Note{f' ({place})' if place else ''}: {one['message']}")
    say(f"{len(changes):,} change{'s' * (len(changes) != 1)} {verb}." if changes else "No changes.")
