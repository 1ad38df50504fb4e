"""The commands that use the database."""

from typing import Annotated

import typer


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port. [default: 8000]")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave background work to `jevboard worker`.")] = False,
) -> None:
    """Migrate the database, then serve, with the worker inside."""
    from contextlib import nullcontext

    import uvicorn

    from app import features
    from app.accounts.links import first_admin_link
    from app.db.engine import transaction
    from app.jobs import worker
    from app.settings import configure, settings
    from app.startup import prepare_storage
    from app.web.factory import create_app

    chosen = configure(settings().model_copy(update={"host": host or settings().host, "port": port or settings().port}))
    prepare_storage()
    features.register_tasks()
    with transaction() as session:
        if link := first_admin_link(session):
            print(f"Create the first admin at {link}", flush=True)
    with nullcontext() if no_worker else worker.running():
        uvicorn.run(create_app(), host=chosen.host, port=chosen.port, access_log=False)


def create_token(name: str, role: Annotated[str, typer.Option()]) -> None:
    """Print a new API token."""
    from app.accounts import tokens
    from app.db.engine import transaction
    from app.kit.actors import COMMAND_LINE
    from app.startup import prepare_storage

    prepare_storage()
    with transaction() as session:
        secret = tokens.create_token(session, COMMAND_LINE, name, role)[1]  # type: ignore[arg-type]
    print(secret)


def register(app: typer.Typer) -> None:
    app.command()(serve)
    token = typer.Typer(help="Manage API tokens.")
    token.command("create")(create_token)
    app.add_typer(token, name="token")
