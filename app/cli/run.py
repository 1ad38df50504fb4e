"""`jevboard run`: the only command that calls Jev."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import Data, Json, Layout, keep_apart
from app.cli.output import dollars, note, say_json, warn
from jevboard.errors import InputError

if TYPE_CHECKING:
    from jevboard.compat.runner import Runner, Tally
    from jevboard.formats.config import Config


def run(
    data: Data,
    cache: Annotated[Path, typer.Option(metavar="FILE", help="Where the answers go. A rerun reuses them.")],
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The questions, as JSON or YAML.")] = None,
    question: Annotated[
        list[str] | None,
        typer.Option("-q", "--question", metavar="SPEC", help="A question: id:noul, id:choice(a,b) or id:score(a,b)."),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="By default the config's, or jev-latest.")] = None,
    mapping: Layout = None,
    as_json: Json = False,
) -> None:
    """Ask Jev about labeled rows, and cache the answers."""
    from jevboard.compat.answers import answers_beside
    from jevboard.compat.providers import provider_from_env
    from jevboard.compat.runner import Runner
    from jevboard.evals.usage import cost_of
    from jevboard.formats.checked import check_file
    from jevboard.formats.files import naming, seekable
    from jevboard.formats.labeled import parse_mapping
    from jevboard.jev.settings import JevSettings, read_settings

    keep_apart(cache, data, config)
    asked, layout = _config(config, question or [], model), parse_mapping(mapping)
    assert asked.model is not None
    with seekable(data) as file:
        with naming(data):
            checked = check_file(file, asked.questions, layout, os.fspath(data))
        warn(*asked.warnings, *checked.warnings)
        provider = provider_from_env(asked.model)
        with answers_beside(cache) as answers:
            runner = Runner(checked.rows, asked.questions, provider, asked.model, answers)
            _ask(runner, cache)
            answers.finish(runner.records())

    tally = runner.tally
    cost = cost_of(tally.input_tokens, read_settings(JevSettings).price_per_million)
    warnings = runner.warnings + _shortcomings(tally)
    warn(*warnings)
    note(*_summary(tally, cost, cache))
    if as_json:
        counts = {key: value for key, value in asdict(tally).items() if key not in ("unversioned", "first_error")}
        every = [*asked.warnings, *checked.warnings, *warnings]
        say_json({"cache": os.fspath(cache), "model": asked.model, **counts, "cost": cost, "warnings": every})


def _config(path: Path | None, inline: list[str], model: str | None) -> "Config":
    from jevboard.evals.questions import DEFAULT_MODEL
    from jevboard.formats.config import Config, parse_inline, read_config
    from jevboard.formats.files import reading
    from jevboard.formats.limits import MAX_CONFIG_BYTES
    from jevboard.formats.problems import quoted
    from jevboard.formats.recorded import is_name

    given = Config({})
    if path:
        with reading(path) as file:
            given = read_config(file.read(MAX_CONFIG_BYTES + 1))
    questions = given.questions | dict(map(parse_inline, inline))
    if not questions:
        raise InputError("There are no questions. Give --config, or -q as in -q urgent:noul.")
    if model and not is_name(model):
        raise InputError(f"{quoted(model)} is not a model's name.")
    return Config(questions, model or given.model or DEFAULT_MODEL, given.warnings)


def _ask(runner: "Runner", cache: Path) -> None:
    from app.cli.progress import Stop, calls_bar
    from jevboard.formats.problems import counted

    finished = False
    with Stop() as stop:
        try:
            with calls_bar() as (planned, advance):
                finished = runner.ask(lambda: not stop.signal, planned, advance)
        finally:
            if not finished and runner.tally.calls:
                kept = f"The answers of {counted(runner.tally.calls, 'call')} are kept in {cache}.partial."
                note(f"{kept} The same command carries on from there.")
    if not finished:
        raise typer.Exit(128 + stop.signal)


def _shortcomings(tally: "Tally") -> list[str]:
    found = []
    if tally.unanswered:
        found.append(
            f"{tally.unanswered:,} of the {tally.records:,} answers cannot be scored, and a rerun asks for them again. "
            f"The first is on {tally.first_error}"
        )
    if not tally.answered_by and not tally.unversioned and tally.unanswered < tally.records:
        found.append("The server names no answering version, so a change of model cannot be seen.")
    return found


def _summary(tally: "Tally", cost: float, cache: Path) -> list[str]:
    from jevboard.formats.problems import counted

    by = f" by {' and '.join(tally.answered_by)}" if tally.answered_by else ""
    usable = counted(tally.records - tally.unanswered, "answer")
    rejected = f" Jev rejected {counted(tally.rows_rejected, 'row')}." if tally.rows_rejected else ""
    return [
        f"Wrote {cache}: {counted(tally.rows, 'row')}, {usable}{by}, {tally.reused:,} of them reused.{rejected}",
        f"Paid for {counted(tally.calls, 'call')} and {tally.input_tokens:,} input tokens, about {dollars(cost)}.",
    ]
