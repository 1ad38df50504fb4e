"""The commands that use the database."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import service_tokens, service_users
from app.cli.service_support import reporting, say

_PANEL = "The server"


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.", show_default="8000")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave background work to `jevboard worker`.")] = False,
) -> None:
    """Migrate the database, then serve, with the worker inside."""
    with reporting():
        from app.settings import configure, settings
        from app.web import processes

        configure(settings().model_copy(update={"host": host or settings().host, "port": port or settings().port}))
        processes.serve(with_worker=not no_worker)


def worker() -> None:
    """Do the background work for a server that was started with --no-worker."""
    with reporting():
        from app.web import processes

        processes.work()


def demo() -> None:
    """Add the sample project: synthetic tickets, answered by the demo model. It needs no key."""
    with reporting():
        from app.db.engine import transaction
        from app.jobs.status import worker_alive
        from app.kit.actors import COMMAND_LINE
        from app.kit.urls import absolute_url
        from app.sample.service import add_sample
        from app.startup import prepare_storage

        prepare_storage()
        project = add_sample(COMMAND_LINE)
        with transaction() as session:
            step = "Open" if worker_alive(session) else "Start the server with `jevboard serve`, then open"
        typer.echo(f"The sample project is there. {step} {absolute_url(f'/projects/{project.slug}')}")


def status() -> None:
    """Say whether the database answers and a worker is alive; exit with 1 if not. It changes nothing."""
    with reporting():
        from app.db.engine import transaction
        from app.operations.server import server_status
        from app.startup import existing_storage

        with existing_storage(), transaction() as session:
            server = server_status(session)
    typer.echo(f"Database: {server.database}")
    typer.echo(f"Jev:      {server.endpoint}, {'with a key' if server.key_set else 'with no key'}")
    typer.echo(f"Worker:   {'alive' if server.worker_alive else 'not running'}")
    raise typer.Exit(0 if server.worker_alive else 1)


def backup(file: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Copy the SQLite database to one file. The server can keep running."""
    with reporting():
        from app.operations import backups

        backups.back_up(file)
    say(f"Wrote {file}. It holds your data and the webhooks' secrets, so keep it private.")


def restore(file: Annotated[Path, typer.Argument(help="A file that `jevboard backup` wrote.")]) -> None:
    """Replace the SQLite database with a backup, keeping the old one. Stop the server first."""
    with reporting():
        from app.operations import backups
        from app.startup import explaining_storage

        with explaining_storage():
            kept = backups.restore(file)
    say(f"Restored {file}." + (f" The database that it replaced is now {kept}." if kept else ""))


def register(app: typer.Typer) -> None:
    for command in (serve, worker, demo, status, backup, restore):
        app.command(rich_help_panel=_PANEL)(command)
    app.add_typer(service_tokens.commands, name="token", rich_help_panel=_PANEL)
    app.add_typer(service_users.commands, name="user", rich_help_panel=_PANEL)
