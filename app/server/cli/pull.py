"""`jevboard pull`: keep a local thresholds.json in step with a server, for readers that load only files."""

import os
from pathlib import Path
from typing import Annotated

import typer

from app.server.cli.fetch import fetch, validated
from app.server.cli.output import STANDARD_OUTPUT, note, write_out
from jevboard.errors import InputError
from jevboard.formats.thresholds import MAX_THRESHOLDS_BYTES


def pull(
    url: Annotated[str, typer.Argument(metavar="URL", help="The address of a channel's or a revision's file.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="The file to keep, or - to print it.")] = "thresholds.json",
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, max=3600, help="When to give up.")] = 30,
) -> None:
    """Fetch a thresholds.json with the token in JEVBOARD_TOKEN. Any failure leaves the last good file as it is."""
    current = None if out == STANDARD_OUTPUT else _good_file(Path(out))
    try:
        fetched = fetch(url, os.environ.get("JEVBOARD_TOKEN", "").strip(), current, timeout)
        content, about = validated(*fetched)
    except InputError as error:
        kept = f" {out} is left as it was." if current else ""
        raise InputError(f"{error.detail}{kept}", error.problems) from None
    if content == current:
        note(f"{out} is up to date: {about}.")
        return
    write_out(out, content)
    if out != STANDARD_OUTPUT:
        note(f"Wrote {out}: {about}.")


def _good_file(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        content = file.read(MAX_THRESHOLDS_BYTES + 1)
    try:
        validated(content)
    except InputError:
        return None
    return content
