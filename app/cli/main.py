import typer

from app.cli import service

app = typer.Typer(no_args_is_help=True)
service.register(app)


def main() -> None:
    app(prog_name="jevboard")
