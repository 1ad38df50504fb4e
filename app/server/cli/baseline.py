"""`jevboard baseline`: the house rule, for a test suite or a CI job."""

from pathlib import Path
from typing import Annotated

import typer

from app.server.cli.options import Cache, Json, Layout, read_run
from app.server.cli.output import FAILED, percent, say, say_json, span, table
from jevboard.errors import InputError
from jevboard.evals.house_rule import Ruling, Verdict, judge, most_common

_VERDICTS = {
    "pass": "Jev beats the baseline",
    "tie": "Jev does no better than the baseline",
    "lost": "Jev loses to the baseline",
    "too_easy": "The baseline gets full marks, so these cases say nothing about Jev. Add harder ones",
}


def baseline(
    cache: Cache,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keyword rules. Without them, the most common label.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The run's rows, whose text the rules are applied to.")
    ] = None,
    mapping: Layout = None,
    as_json: Json = False,
) -> None:
    """Hold a run against a baseline. Exit 1 unless Jev wins and the baseline misses a case."""
    if (rules is None) != (data is None):
        raise InputError("--rules and --data go together: a cache does not hold the text that rules are applied to.")
    outcomes = read_run(cache).outcomes
    if rules and data:
        from app.server.cli.rules import predictions_of

        verdict = judge(outcomes, predictions_of(rules, data, mapping, outcomes))
    else:
        verdict = judge(outcomes, most_common(outcomes))
    if as_json:
        say_json(verdict)
    else:
        say(*_lines(verdict, str(rules or "Most common label")))
    if verdict.verdict != Ruling.PASS:
        raise typer.Exit(FAILED)


def _lines(verdict: Verdict, name: str) -> list[str]:
    sides = [("Jev", verdict.jev_correct, verdict.jev_range), (name, verdict.baseline_correct, verdict.baseline_range)]
    cases = ([side, f"{right:,}", percent(right / verdict.cases), span(edges)] for side, right, edges in sides)
    questions = (
        [qid, f"{tally.cases:,}", f"{tally.jev_correct:,}", f"{tally.baseline_correct:,}"]
        for qid, tally in verdict.questions.items()
    )
    return [
        f"{verdict.verdict}: {_VERDICTS[verdict.verdict]}.",
        f"Of {verdict.cases:,} cases, Jev alone gets {verdict.jev_only:,} right and the baseline alone "
        f"{verdict.baseline_only:,}; McNemar's p = {verdict.p_value:.2g}.",
        "",
        *table(["", "Cases right", "Share", "95% range"], cases),
        "",
        *table(["Question", "Labeled", "Jev right", "Baseline right"], questions),
    ]
