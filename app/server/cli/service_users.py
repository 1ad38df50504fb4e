"""`jevboard user`."""

import sys
from typing import Annotated, Literal

import typer

from app.server.cli.output import note, say
from app.server.cli.service_support import database, say_table

commands = typer.Typer(help="Manage users.", no_args_is_help=True)

Role = Literal["labeler", "viewer", "editor", "admin"]
Email = Annotated[str, typer.Argument(help="The address that they sign in with.")]


@commands.command("list")
def list_users() -> None:
    """List the users."""
    from app.access.accounts.users import listed_users

    with database() as session:
        rows = [
            (
                user.email,
                "by project" if user.limited else user.role,
                "disabled" if user.disabled else "active",
                user.signed_in_at,
            )
            for user in session.scalars(listed_users())
        ]
    say_table(("EMAIL", "ROLE", "STATUS", "LAST SIGN-IN"), rows)


@commands.command("invite")
def invite(
    email: Email,
    role: Annotated[Role, typer.Option(help="What they may do.")] = "viewer",
    project: Annotated[list[str] | None, typer.Option(help="Limit them to this slug. Repeat it for more.")] = None,
) -> None:
    """Print a one-time link that creates an account."""
    from app.access.accounts import links, users
    from app.core.kit.actors import COMMAND_LINE
    from app.core.kit.inputs import validate

    with database() as session:
        new = {"email": email, "role": role, "projects": dict.fromkeys(project, role) if project else None}
        _, url = links.invite(session, COMMAND_LINE, validate(users.Invitation, new))
    say(url)


@commands.command("create")
def create(email: Email, role: Annotated[Role, typer.Option(help="What they may do.")] = "viewer") -> None:
    """Create an account. The password is asked for, or read from standard input if that is not a terminal."""
    from app.access.accounts import passwords, users
    from app.core.kit.actors import COMMAND_LINE
    from app.core.kit.inputs import validate

    with database() as session:
        new = validate(users.NewUser, {"email": email, "role": role})
        users.refuse_member(session, new.email)
        users.create_user(session, COMMAND_LINE, new, passwords.hash_new(_read_password()))
    note(f"{new.email} can sign in, with the {role} role.")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@commands.command("reset-password")
def reset_password(email: Email) -> None:
    """Print a one-time link that sets a new password."""
    from app.access.accounts import links, users
    from app.core.kit.actors import COMMAND_LINE

    with database() as session:
        _, url = links.reset_link(session, COMMAND_LINE, users.find_by_email(session, email))
    say(url)


@commands.command("sign-in-link")
def sign_in_link(email: Email) -> None:
    """Print a one-time link that signs a user in, with no password and no provider."""
    from app.access.accounts import links, users

    with database() as session:
        link, url = links.sign_in_link(session, users.find_by_email(session, email))
    say(url)
    if link.role != "admin":
        note(f"{link.email} is not an admin. To make them one, run: jevboard user set-role {link.email} admin")


@commands.command("set-projects")
def set_projects(
    email: Email,
    roles: Annotated[list[str] | None, typer.Argument(help="SLUG=ROLE for each project.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Lift the limit instead.")] = False,
) -> None:
    """Limit a user to some projects, with a role in each."""
    if every == bool(roles) or not all("=" in pair for pair in roles or ()):
        raise typer.BadParameter("Give SLUG=ROLE for each project, or else --all.")
    projects = None if every else dict(pair.split("=", 1) for pair in roles or ())
    _change(email, "reaches every project" if every else f"reaches only {', '.join(projects or ())}", projects=projects)


@commands.command("set-role")
def set_role(email: Email, role: Annotated[Role, typer.Argument(help="What they may do.")]) -> None:
    """Change a user's role."""
    _change(email, f"has the {role} role", role=role)


@commands.command("disable")
def disable(
    email: Email,
    revoke_tokens: Annotated[bool, typer.Option("--revoke-tokens", help="Also revoke the tokens they made.")] = False,
) -> None:
    """Sign a user out and keep them out."""
    _change(email, "is disabled", disabled=True, revoke_tokens=revoke_tokens)


@commands.command("enable")
def enable(email: Email) -> None:
    """Let a disabled user sign in again."""
    _change(email, "is enabled", disabled=False)


def _change(email: str, outcome: str, **change: object) -> None:
    from app.access.accounts.users import find_by_email
    from app.access.team.schemas import UserChange
    from app.access.team.service import change_user
    from app.core.kit.actors import COMMAND_LINE
    from app.core.kit.inputs import validate

    with database() as session:
        user = change_user(session, COMMAND_LINE, find_by_email(session, email), validate(UserChange, change))
        left = ", ".join(token.label for token in user.active_tokens)
    note(f"{user.email} {outcome}.")
    if "projects" in change and not user.limited:
        note(f"They have the {user.role} role there. To change it, use set-role.")
    if user.disabled and left:
        note(f"Tokens that they made still work: {left}. To revoke them, run this again with --revoke-tokens.")
