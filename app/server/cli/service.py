"""The commands that use the database. Each imports what it needs when it runs, so that `--help` need not."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from app.server.cli import service_tokens, service_users
from app.server.cli.output import FAILED, note, say
from app.server.cli.service_support import loading_code, start


def serve(
    host: Annotated[str | None, typer.Option(help="Where to listen.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.  [default: 8000]")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave background work to `jevboard worker`.")] = False,
) -> None:
    """Migrate the database, then serve, with a worker as a child process."""
    from app.core.jobs.child import ChildWorker
    from app.core.settings import configure, settings

    start()
    configure(settings().model_copy(update={"host": host or settings().host, "port": port or settings().port}))
    child = None if no_worker else ChildWorker()
    # Imported last, so that the two processes load their code side by side.
    with loading_code():
        from app.server import features
        from app.server.web import process

        features.routes()
        features.register_tasks()
    process.serve(child)


def worker(of_server: Annotated[bool, typer.Option("--of-server", hidden=True)] = False) -> None:
    """Do the background work for `serve --no-worker`."""
    start()
    with loading_code():
        from app.server import features, worker_process

        features.register_tasks()
    worker_process.work(of_server=of_server)


def demo() -> None:
    """Add the sample project. Its tickets are synthetic and the demo model answers them, so it needs no key."""
    from app.core.db.engine import transaction
    from app.core.jobs.status import worker_alive
    from app.core.kit.actors import COMMAND_LINE
    from app.core.kit.urls import absolute_url
    from app.housekeeping.sample.service import add_sample_and_wait
    from app.server import features
    from app.server.startup import prepare_storage

    start()
    prepare_storage()
    features.register_tasks()
    slug = add_sample_and_wait(COMMAND_LINE)
    with transaction() as session:
        step = "Open" if worker_alive(session) else "Start the server with `jevboard serve`, then open"
    say(f"The sample project is there. {step} {absolute_url('/projects/' + slug)}")


def status() -> None:
    """Check the database and the worker. Exits with 1 if no worker is alive."""
    from app.core.db.engine import transaction
    from app.server.operations.service import server_status
    from app.server.startup import existing_storage

    start()
    with existing_storage(), transaction() as session:
        server = server_status(session)
    say(f"Database: {server.database}")
    say(f"Jev:      {server.endpoint}, {'with a key' if server.key_set else 'with no key'}")
    say(f"Worker:   {'alive' if server.worker_alive else 'not running'}")
    raise typer.Exit(0 if server.worker_alive else FAILED)


def backup(file: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Copy the SQLite database to one file. The server can keep running."""
    from app.server.operations import backups

    start()
    backups.back_up(file)
    note(f"Wrote {file}. It holds your data and the webhooks' secrets, so keep it private.")


def restore(file: Annotated[Path, typer.Argument(help="A file that `jevboard backup` wrote.")]) -> None:
    """Replace the SQLite database with a backup. Stop the server first. The old database is kept."""
    from app.server.operations import backups
    from app.server.startup import explaining_storage

    start()
    with explaining_storage():
        kept = backups.restore(file)
    note(f"Restored {file}." + (f" The database that it replaced is now {kept}." if kept else ""))


COMMANDS: dict[str, Callable[..., None]] = {
    **{command.__name__: command for command in (serve, worker, demo, status, backup, restore)},
    "token": service_tokens.commands,
    "user": service_users.commands,
}
