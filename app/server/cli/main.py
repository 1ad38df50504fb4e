"""The `jevboard` command. Each command imports what it needs when it runs, since start-up is most of a short one."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from app.server.cli import baseline, calibrate, check, compare, config, pull, report, run, service, thresholds
from app.server.cli.output import REFUSED, note
from jevboard.errors import InputError
from jevboard.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jevboard {__version__}")
        raise typer.Exit


@app.callback()
def jevboard(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Measure Jev's confidence on your labeled data, publish cut-points, and hear when they stop holding."""


app.command()(run.run)
app.command()(report.report)
app.command()(thresholds.thresholds)
app.command()(compare.compare)
app.command()(calibrate.calibrate)
app.command()(check.check)
app.command()(baseline.baseline)
app.command()(pull.pull)
app.add_typer(config.commands, name="config")
service.register(app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit 0 on success, 1 when a check fails, and 2 when the command could not do its work."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be outside the terminal's encoding
    _start_and_stop_quickly()
    try:
        app(arguments, prog_name="jevboard")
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
