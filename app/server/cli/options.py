"""Options that several commands take, and the cache that most of them read."""

from pathlib import Path
from typing import Annotated

import typer

from app.server.cli.output import warn
from jevboard.errors import InputError
from jevboard.evals.contract import Document
from jevboard.evals.groups import field_of
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.scoring import substitute_warnings
from jevboard.evals.slices import slice_name
from jevboard.formats.cache_outcomes import CachedRun, group_or_blank, read_cache
from jevboard.formats.files import reading
from jevboard.formats.thresholds import MAX_THRESHOLDS_BYTES, read_thresholds

Cache = Annotated[Path, typer.Option("--cache", metavar="FILE", help="The answers that `run` wrote.")]
Data = Annotated[Path, typer.Option("--data", metavar="FILE", help="Labeled rows: JSON(L), CSV, xlsx or Parquet.")]
Layout = Annotated[
    str | None,
    typer.Option("--mapping", metavar="JSON", help='A table\'s columns, such as {"state": ["subject", "body"]}.'),
]
Bins = Annotated[int, typer.Option("--bins", metavar="N", min=1, max=1000, help="Bins of the reliability table.")]
Tolerance = Annotated[
    int, typer.Option("--tolerance", metavar="N", min=0, max=100, help="A Score within N levels of its label is right.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def read_run(cache: Path, slice_by: str | None = None, *, as_groups: bool = False) -> CachedRun:
    unfinished = Path(f"{cache}.partial").exists()
    if not cache.exists():
        todo = "Its run is unfinished: repeat `jevboard run`." if unfinished else "`jevboard run` makes one."
        raise InputError(f"{cache}: There is no such cache. {todo}")
    if unfinished:
        warn(f"A later run into {cache} is unfinished. These are the answers of the run before it.")
    with reading(cache) as file:
        run = read_cache(file, slice_by, group_or_blank if as_groups else slice_name)
    for warning in substitute_warnings(run.outcomes.source.substituted):
        warn(f"{cache}: {warning}")
    return run


def read_outcomes(cache: Path, by: str | None) -> Outcomes:
    """Read a cache's rows, with their groups under a goal's or a policy's `by`."""
    field = field_of(by)
    return read_run(cache, by, as_groups=True).grouped(field) if field else read_run(cache).outcomes


def read_thresholds_file(path: Path) -> Document:
    with reading(path) as file:
        return read_thresholds(file.read(MAX_THRESHOLDS_BYTES + 1))


def keep_apart(output: str | Path | None, *inputs: Path | None) -> None:
    """Refuse an output that is also an input, so that a slip cannot overwrite paid answers or labels."""
    if output is not None and Path(output).is_file():
        for given in inputs:
            if given and given.exists() and given.samefile(output):
                raise InputError(f"{output} is also read by this command. Write to another file.")
