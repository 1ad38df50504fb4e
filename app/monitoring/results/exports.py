"""The results table as Markdown and as CSV. Users' text stays text in both."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from app.core.kit.wording import count, dollars, duration, number, p_value, text
from app.monitoring.results.schemas import RunResult, WriteUp
from jevboard.formats.spreadsheet import csv_lines

DEMO_NOTE = "The demo model is a word matcher for trying Jevboard. Its results say nothing about Jev."

_RESULT_COLUMNS = (
    "project run_id run finished_at model answered_by cases jev_correct demo_model_correct baseline_correct verdict "
    "p_value baseline written_after_run relabels verdict_before_relabels calls input_tokens cost mean_latency warnings"
)
_MISS_COLUMNS = "row question kind note author gold predicted missed"
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def as_markdown(results: Sequence[RunResult]) -> Iterator[str]:
    """Write the results. The demo model's get a table of their own, so that none can be quoted as Jev's."""
    yield "# Results\n\n"
    yield "A row is right only if every labeled question is. Only a win over a baseline short of full marks passes.\n"
    if not results:
        yield "\nNo run has finished yet.\n"
    troubled = {result.project: result for result in results if result.production.in_trouble}
    for result in troubled.values():
        yield f"\n**{plain(result.project_name)} needs attention.** {plain(result.production.summary)}\n"
    if jev := [result for result in results if not result.demo_model]:
        yield from _table("Jev", jev)
    if demo := [result for result in results if result.demo_model]:
        yield f"\n## Demo model\n\n{DEMO_NOTE}\n"
        yield from _table("Demo model", demo)
    if noted := [result for result in results if result.misses or result.warnings or result.before_relabels]:
        yield "\n## Misses and notes\n"
    for result in noted:
        yield f"\n### {plain(result.project_name)}, run {result.run_id}\n\n"
        yield f"{count(result.cases - result.jev_correct, 'row')} missed; {count(len(result.misses), 'write-up')}.\n\n"
        if before := result.before_relabels:
            yield (
                f"- Without the {count(before.relabels, 'label')} changed to agree with the model, the counts are "
                f"{before.jev_correct:,} against {before.baseline_correct:,}: {_spoken(before.verdict)}.\n"
            )
        yield from (f"- {plain(warning)}\n" for warning in result.warnings)
        yield from (_write_up(miss, "the demo model" if result.demo_model else "Jev") for miss in result.misses)


def as_csv(results: Iterable[RunResult], *, with_text: bool) -> Iterator[str]:
    """Write a `result` record for each run, then a `miss` or a `fixed` record for each of its write-ups."""
    header = ["record", *_RESULT_COLUMNS.split(), *_MISS_COLUMNS.split(), *["state"] * with_text]
    header += ["production", "production_summary", "unmetered_calls"]
    records = (record for result in results for record in _records(result))
    return csv_lines(header, ([record.get(name) for name in header] for record in records))


def plain(words: str) -> str:
    """Escape words as one line of Markdown that shows exactly them: no emphasis, image, tag or new cell."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.replace("\x00", "\ufffd").split()))


def spoken_cost(result: RunResult) -> str:
    if not result.unmetered_calls or result.demo_model:
        return dollars(result.cost)
    return f"{dollars(result.cost)}, estimated" if result.cost else "unknown"


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def _table(answerer: str, results: list[RunResult]) -> Iterator[str]:
    yield (
        f"\n| Project | Run | Rows | {answerer} correct | Baseline correct | Verdict | Production | Baseline | Calls "
        "| Input tokens | Cost | Mean latency | Answered by |\n|---|---|--:|--:|--:|---|---|---|--:|--:|--:|--:|---|\n"
    )
    for result in results:
        cells = [
            plain(result.project_name),
            f"{result.run_id}: {plain(result.run)}",
            *map(number, (result.cases, result.jev_correct, result.baseline_correct)),
            f"{_spoken(result.verdict)} ({p_value(result.p_value)})"
            + ", after relabeling" * bool(result.before_relabels),
            result.production.status,
            plain(result.baseline) + " (written after the run)" * result.written_after_run,
            *map(number, (result.calls, result.input_tokens)),
            spoken_cost(result),
            duration(result.mean_latency),
            plain(", ".join(result.answered_by) or f"unknown (asked for {result.model})"),
        ]
        yield f"| {' | '.join(cells)} |\n"


def _write_up(miss: WriteUp, answerer: str) -> str:
    said = "gave no answer" if miss.predicted is None else f"said {plain(miss.predicted)}"
    lines = [
        f"- Row {miss.position + 1}, {plain(miss.question)}: **{_spoken(miss.kind)}**. The label is "
        f"{plain(miss.gold or '')}, and {answerer} {said}. {plain(miss.note)}".rstrip()
    ]
    if miss.state is not None:
        lines.append(f"  - Text: {plain(text(miss.state))}")
    return "\n".join(lines) + "\n"


def _records(result: RunResult) -> Iterator[dict[str, Any]]:
    yield vars(result) | {
        "record": "result",
        "finished_at": result.finished_at and result.finished_at.isoformat(timespec="seconds"),
        "answered_by": ", ".join(result.answered_by),
        "jev_correct": None if result.demo_model else result.jev_correct,
        "demo_model_correct": result.jev_correct if result.demo_model else None,
        "relabels": result.before_relabels.relabels if result.before_relabels else 0,
        "verdict_before_relabels": result.before_relabels and result.before_relabels.verdict,
        "warnings": " ".join(result.warnings),
        "production": result.production.status,
        "production_summary": result.production.summary,
    }
    about = {"project": result.project, "run_id": result.run_id, "model": result.model}
    for miss in result.misses + result.fixed:
        yield vars(miss) | about | {"record": "miss" if miss.missed else "fixed", "row": miss.position + 1}
