"""`jevboard run`: the only command that calls Jev."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from app.server.cli.options import Data, Json, Layout, keep_apart
from app.server.cli.output import dollars, note, say_json, warn
from app.server.cli.progress import Stop, calls_bar, hold_teller
from jevboard.compat.providers import caller_for, endpoint_of, provider_from_env
from jevboard.errors import InputError
from jevboard.evals.questions import DEFAULT_MODEL
from jevboard.evals.usage import cost_of
from jevboard.formats.checked import check_file
from jevboard.formats.config import Config, parse_inline, read_config
from jevboard.formats.files import naming, reading, seekable
from jevboard.formats.labeled import DataFile
from jevboard.formats.limits import MAX_CONFIG_BYTES
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.problems import counted, quoted
from jevboard.formats.recorded import is_name
from jevboard.jev.cache_store import CacheStore, RecordCounts
from jevboard.jev.caller import Calls
from jevboard.jev.engine import Engine, Paid, unmetered_warning
from jevboard.jev.settings import JevSettings, read_settings
from jevboard.jev.shelf import shelf_beside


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
    keep_apart(cache, data, config)
    asked, layout = _config(config, question or [], model), parse_mapping(mapping)
    assert asked.model is not None
    with seekable(data) as file:
        with naming(data):
            checked = check_file(DataFile(file, asked.questions, layout, os.fspath(data)))
        warn(*asked.warnings, *checked.warnings)
        provider = provider_from_env(asked.model)
        with shelf_beside(cache) as shelf:
            store = CacheStore(checked.rows, asked.questions, asked.model, endpoint_of(provider), shelf)
            warn(*store.notices)
            caller = caller_for(provider)
            engine = store.engine(caller)
            _ask(engine, store, caller, cache)
            shelf.finish(store.records())

    counts, spent = store.counts, engine.paid
    cost = cost_of(spent.input_tokens, read_settings(JevSettings).price_per_million)
    warnings = store.warnings + _shortcomings(counts, spent)
    warn(*warnings)
    note(*_summary(counts, spent, cost, cache))
    if as_json:
        shown = {key: value for key, value in asdict(counts).items() if key not in ("unversioned", "first_error")}
        paid = {"calls": spent.calls, "input_tokens": spent.input_tokens, "cost": cost}
        every = [*asked.warnings, *checked.warnings, *store.notices, *warnings]
        say_json({"cache": os.fspath(cache), "model": asked.model, **shown, **paid, "warnings": every})
    if counts.unanswered == counts.records:
        raise InputError("Not one answer can be scored. Check TYPESAFE_AI_BASE_URL, the model name and the questions.")


def _config(path: Path | None, inline: list[str], model: str | None) -> Config:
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


def _ask(engine: Engine, store: CacheStore, caller: Calls, cache: Path) -> None:
    finished = False
    tell_of_hold = hold_teller(caller.pacer)
    with Stop() as stop:

        def go_on() -> bool:
            tell_of_hold()
            return not stop.signal

        try:
            with calls_bar() as (planned, advance):
                engine.run(lambda: go_on() and store.version is None)
                planned(store.calls_needed())
                finished = engine.run(go_on, advance)
        finally:
            if not finished and engine.paid.calls:
                kept = f"The answers of {counted(engine.paid.calls, 'call')} are kept in {cache}.partial."
                note(f"{kept} The same command carries on from there.")
    if not finished:
        raise typer.Exit(128 + stop.signal)


def _shortcomings(counts: RecordCounts, spent: Paid) -> list[str]:
    found = []
    if counts.unanswered:
        found.append(
            f"{counts.unanswered:,} of the {counts.records:,} answers cannot be scored, and a rerun asks for them "
            f"again. The first is on {counts.first_error}"
        )
    if not counts.answered_by and not counts.unversioned and counts.unanswered < counts.records:
        found.append("The server names no answering version, so a change of model cannot be seen.")
    if spent.unmetered:
        found.append(unmetered_warning(spent.unmetered))
    return found


def _summary(counts: RecordCounts, spent: Paid, cost: float, cache: Path) -> list[str]:
    by = f" by {' and '.join(counts.answered_by)}" if counts.answered_by else ""
    usable = counted(counts.records - counts.unanswered, "answer")
    rejected = f" Jev rejected {counted(counts.rows_rejected, 'row')}." if counts.rows_rejected else ""
    return [
        f"Wrote {cache}: {counted(counts.rows, 'row')}, {usable}{by}, {counts.reused:,} of them reused.{rejected}",
        f"Paid for {counted(spent.calls, 'call')} and {spent.input_tokens:,} input tokens, about {dollars(cost)}.",
    ]
