"""`jevboard token`."""

from typing import Annotated, Literal

import typer

from app.server.cli.output import note, say
from app.server.cli.service_support import database, say_table

commands = typer.Typer(help="Manage API tokens.", no_args_is_help=True)


@commands.command("create")
def create(
    name: Annotated[str, typer.Argument(help="What will use it.")],
    role: Annotated[
        Literal["reader", "service", "labeler", "viewer", "editor", "admin"],
        typer.Option(help="A reader only fetches thresholds.json. A service also sends decisions."),
    ],
    project: Annotated[str | None, typer.Option(metavar="SLUG", help="Limit it to this project.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36500, help="Let it expire after this many days.")] = None,
) -> None:
    """Print a new token, alone, on standard output. It is not shown again."""
    from app.access.tokens import service as tokens
    from app.access.tokens.schemas import NewToken
    from app.core.kit.actors import COMMAND_LINE
    from app.core.kit.inputs import validate

    with database() as session:
        fields = {"name": name, "role": role, "project": project, "expires_at": tokens.in_days(days)}
        _, secret = tokens.issue_token(session, COMMAND_LINE, validate(NewToken, fields))
    say(secret)


@commands.command("list")
def list_tokens() -> None:
    """List the tokens, without their secrets."""
    from app.access.tokens.service import listed_tokens

    with database() as session:
        rows = [
            (t.id, t.name, t.prefix, t.role, t.project_slug, t.status, t.expires_at)
            for t in session.scalars(listed_tokens())
        ]
    say_table(("ID", "NAME", "STARTS", "ROLE", "PROJECT", "STATUS", "EXPIRES"), rows)


@commands.command("revoke")
def revoke(token_id: Annotated[int, typer.Argument(metavar="ID", help="From `jevboard token list`.")]) -> None:
    """Revoke a token for good."""
    from app.access.tokens import service as tokens
    from app.core.kit.actors import COMMAND_LINE

    with database() as session:
        token = tokens.revoke_token(session, COMMAND_LINE, tokens.find_token(session, token_id))
    note(f"The token {token.label} is revoked.")
