"""The results table: each project's finished runs under the house rule, with what they cost and their misses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, joinedload

from app.core.db.read_ahead import KeyedQuery
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import MissNote, Run, RunKind, RunPurpose, RunStatus
from app.core.kit.actors import Actor
from app.core.kit.lookup import find_project
from app.core.kit.paging import Page, Window
from app.data.datasets.rows import in_pages
from app.experiments.baselines.verdicts import Judgement, judge_by_default, label_at, read_ahead_to_judge
from app.monitoring.alerts.health import TROUBLE, ProjectHealth, health_of
from app.monitoring.results.schemas import Production, ResultFilter, RunResult, WriteUp
from app.runs.asking.columns import outcomes_of, usage_of
from app.runs.asking.details import details_at
from app.runs.asking.lists import RunList, latest_of_each_line, meant_for
from app.runs.asking.models import is_demo
from app.runs.asking.remembered import is_remembered, remembered, stamps_of
from jevboard.errors import InputError
from jevboard.evals.arrays import unsigned
from jevboard.evals.house_rule import Ruling, Verdict, cases
from jevboard.evals.intervals import wilson

_NO_CASES = Verdict(0, 0, 0, Ruling.UNJUDGED, wilson(0, 0), wilson(0, 0), 0, 0, 1.0, {})
# All that a line depends on, besides its runs' rows and the project's health.
_JUDGED_BY: list[Select[*tuple[Any, ...]]] = [
    select(Run.project_id, Run.id, Run.name, Run.caveats, Run.hidden).where(Run.purpose != RunPurpose.MONITOR),
    select(Baseline.project_id, Baseline.id, Baseline.name, Baseline.fallback, Baseline.retired_at, Baseline.storing),
    select(QuestionSet.project_id, QuestionSet.id),
    select(MissNote.project_id, MissNote.id, MissNote.state_hash, MissNote.kind, MissNote.note, MissNote.author),
]
_NOTES = KeyedQuery(select(MissNote), MissNote.project_id)


@dataclass(frozen=True)
class _Line:
    """A line of the table, with the runs that could stand there, the best first."""

    project_id: int
    run_ids: tuple[int, ...]


def page_of_results(session: Session, actor: Actor, selection: ResultFilter, window: Window) -> Page[RunResult]:
    lines = _lines(session, actor, selection)
    return Page(_results(session, lines[window.offset : window.offset + window.limit], selection), len(lines))


def all_results(session: Session, actor: Actor, selection: ResultFilter) -> list[RunResult]:
    return _results(session, _lines(session, actor, selection), selection)


def _lines(session: Session, actor: Actor, selection: ResultFilter) -> list[_Line]:
    """List the table's lines.

    Monitors' runs often see the newest rows alone, and are left out. A run that was corrected or retried is as old as
    the one that it was made from, and the demo model's come after all of Jev's.
    """
    query = select(Run.id, Run.project_id, Run.model, Run.kind, Run.source_id, Run.origin_id)
    query = query.join(Project).where(Run.status == RunStatus.DONE, Run.rows > 0, ~Project.hidden)
    query = query.where(meant_for(RunList.BY_PEOPLE))
    if selection.project is not None:
        query = query.where(Run.project_id == find_project(session, selection.project, actor).id)
    query = query.where(actor.seeing(Run.project_id))
    ages: dict[int, int] = {}
    projects: dict[int, list[tuple[bool, int, int]]] = {}
    current = query.add_columns(latest_of_each_line().label("current"))
    for run in session.execute(current.order_by(Project.name, Project.id, Run.id)):
        made_from = run.origin_id or (run.source_id if run.kind == RunKind.RETRY else None) or run.id
        ages[run.id] = ages.get(made_from, made_from)
        if run.current:
            projects.setdefault(run.project_id, []).append((not is_demo(run.model), ages[run.id], run.id))
    lines = [_Line(id_, tuple(run[-1] for run in sorted(runs, reverse=True))) for id_, runs in projects.items()]
    if selection.runs == "latest":
        return lines
    return [_Line(line.project_id, (run_id,)) for line in lines for run_id in line.run_ids]


def _results(session: Session, lines: list[_Line], selection: ResultFilter) -> list[RunResult]:
    """Judge each line's run, unless that is remembered. Any number of projects takes the same few statements."""
    ids = {line.project_id for line in lines}
    stamps = stamps_of(session, ids, *_JUDGED_BY)
    projects = session.scalars(select(Project).where(Project.id.in_(ids))).all()
    healths = {health.project.id: health for health in health_of(session, projects)}
    # A project that has just been deleted has no health.
    keys = {line: ("result", stamps[line.project_id], line) for line in lines if line.project_id in healths}
    _read_ahead(session, [line for line, key in keys.items() if not is_remembered(key)])
    results = []
    for line, key in keys.items():
        health = healths[line.project_id]
        result = replace(remembered(key, partial(_result, session, line, health)), **_of_project(health))
        results.append(_with_text(session, result) if selection.text else result)
    return results


def _read_ahead(session: Session, lines: list[_Line]) -> None:
    if lines:
        version = joinedload(Run.dataset_version).undefer(DatasetVersion.stored_census)
        wanted = select(Run).where(Run.id.in_([line.run_ids[0] for line in lines]))
        runs = session.scalars(wanted.options(version.joinedload(DatasetVersion.dataset))).all()
        session.info[_read_ahead] = runs  # or the session would let go of them
        read_ahead_to_judge(session, runs)
        _NOTES.read_ahead(session, [(line.project_id,) for line in lines])


def _first_with_labels(session: Session, run_ids: Sequence[int]) -> Run:
    """Find the first run that has a labeled row, or else the first of all."""
    runs = (session.get_one(Run, run_id) for run_id in run_ids)
    if len(run_ids) == 1:
        return next(runs)
    return next((run for run in runs if cases(outcomes_of(session, run)).any()), session.get_one(Run, run_ids[0]))


def _of_project(health: ProjectHealth) -> dict[str, Any]:
    """Give the fields of a result that change while its run does not."""
    production = Production(health.status, health.summary, health.status in TROUBLE)
    return {"project": health.project.slug, "project_name": health.project.name, "production": production}


def _result(session: Session, line: _Line, health: ProjectHealth) -> RunResult:
    run = _first_with_labels(session, line.run_ids)
    judged, usage = _judge(session, run), usage_of(session, run)
    verdict, write_ups = judged.result, _write_ups(session, judged)
    return RunResult(
        **_of_project(health),
        run_id=run.id,
        run=run.name,
        finished_at=run.finished_at,
        demo_model=is_demo(run.model),
        model=run.model,
        answered_by=run.answered_by,
        cases=verdict.cases,
        jev_correct=verdict.jev_correct,
        jev_range=verdict.jev_range,
        baseline_correct=verdict.baseline_correct,
        baseline_range=verdict.baseline_range,
        verdict=verdict.verdict,
        p_value=verdict.p_value,
        baseline_id=judged.baseline.id if judged.baseline else None,
        baseline=judged.baseline_name,
        written_after_run=judged.written_after_run,
        before_relabels=judged.before_relabels,
        calls=usage.calls,
        input_tokens=usage.input_tokens,
        cost=usage.cost + usage.unmetered_cost,
        unmetered_calls=usage.unmetered,
        mean_latency=usage.latency.mean if usage.latency else None,
        misses=[each for each in write_ups if each.missed],
        fixed=[each for each in write_ups if not each.missed],
        warnings=run.caveats + judged.warnings,
    )


def _judge(session: Session, run: Run) -> Judgement:
    try:
        return judge_by_default(session, run)
    except InputError as error:  # one run must not take every project's results with it
        return Judgement(run, None, outcomes_of(session, run), {}, _NO_CASES, False, None, [error.detail])


def _write_ups(session: Session, judged: Judgement) -> list[WriteUp]:
    outcomes = judged.outcomes
    notes = [note for (note,) in _NOTES.rows(session, judged.run.project_id)]
    noted = np.array([int(note.state_hash, 16) for note in notes], np.uint64)
    states = unsigned(outcomes.state)
    rows: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.isin(states, noted)).tolist():
        rows.setdefault(int(states[row]), []).append(row)
    misses = []
    for note, state in zip(notes, noted.tolist(), strict=True):
        if (column := outcomes.columns.get(note.question)) is None:
            continue
        if not (labeled := [row for row in rows.get(state, ()) if column.gold[row] >= 0]):
            continue
        # Of a repeated state's rows, the write-up is about one that was missed.
        row = next((row for row in labeled if column.gold[row] != column.predicted[row]), labeled[0])
        gold, predicted = label_at(column, column.gold[row]), label_at(column, column.predicted[row])
        written = note.question, note.kind, note.note, note.author
        misses.append(WriteUp(int(outcomes.position[row]), *written, gold, predicted, gold != predicted))
    return sorted(misses, key=lambda miss: (miss.position, miss.question))


def _with_text(session: Session, result: RunResult) -> RunResult:
    """Add the text of each written-up row. It is never remembered."""
    positions = sorted({each.position for each in result.misses + result.fixed})
    states: dict[int, Any] = {}
    for page in in_pages(positions):
        details = details_at(session, session.get_one(Run, result.run_id), page)
        states |= {position: detail.state for position, detail in details.items()}
    misses, fixed = (
        [replace(each, state=states[each.position]) for each in own] for own in (result.misses, result.fixed)
    )
    return replace(result, misses=misses, fixed=fixed)
