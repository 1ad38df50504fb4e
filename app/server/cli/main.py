"""The `jevboard` command. It imports only the command that is asked for, since start-up is most of a short one."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from app.server.cli import service
from app.server.cli.output import REFUSED, note
from jevboard.errors import InputError
from jevboard.version import __version__

# The commands that need no database. Each is the function, or the group of commands, that its module is named after.
OFFLINE = ("run", "report", "thresholds", "compare", "calibrate", "check", "baseline", "pull", "config")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jevboard {__version__}")
        raise typer.Exit


def jevboard(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Measure Jev's confidence on your labeled data, publish cut-points, and hear when they stop holding."""


def command_line(asked: str | None = None) -> typer.Typer:
    """Make the command. If `asked` is a subcommand's name, the others that are slow to import are left out."""
    app = typer.Typer(
        callback=jevboard,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    every = asked not in (*OFFLINE, *service.COMMANDS, "--version")
    commands = {
        name: getattr(import_module(f"app.server.cli.{name}"), name) for name in OFFLINE if every or name == asked
    }
    for name, command in (commands if asked in OFFLINE else commands | service.COMMANDS).items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit 0 on success, 1 when a check fails, and 2 when the command could not do its work."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be outside the terminal's encoding
    _start_and_stop_quickly()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        command_line(arguments[0] if arguments else None)(arguments, prog_name="jevboard")
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except RuntimeError as error:
        from jevboard.jev.faults import RunFault

        if not isinstance(error, RunFault):
            raise
        _refuse(str(error))


def _start_and_stop_quickly() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads for linear algebra, which we lack
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them opens every installed package
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its own command line loads Rich and Pygments
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # or every module is searched for cycles as the process ends


def _refuse(message: str) -> NoReturn:
    note(*f"jevboard: {message}".split("\n"))
    sys.exit(REFUSED)
