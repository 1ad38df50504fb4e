"""The results table: each project's finished runs under the house rule, with what they cost and their misses."""

from dataclasses import replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.runs import MissNote, Run, RunKind, RunStatus
from app.core.kit.actors import Actor
from app.core.kit.lookup import find_project, project_of
from app.core.kit.paging import Page, Window
from app.data.datasets.rows import PAGE_ROWS
from app.experiments.baselines.verdicts import Judgement, judge_by_default, label_at
from app.monitoring.alerts.health import TROUBLE, ProjectHealth, health_of
from app.monitoring.results.schemas import Production, ResultFilter, RunResult, WriteUp
from app.runs.asking.columns import outcomes_of, usage_of
from app.runs.asking.details import details_at
from app.runs.asking.lists import RunList, latest_of_each_line, meant_for
from app.runs.asking.models import is_demo
from jevboard.errors import InputError
from jevboard.evals.arrays import unsigned
from jevboard.evals.house_rule import Ruling, Verdict, cases
from jevboard.evals.intervals import wilson

_NO_CASES = Verdict(0, 0, 0, Ruling.UNJUDGED, wilson(0, 0), wilson(0, 0), 0, 0, 1.0, {})


def page_of_results(session: Session, actor: Actor, selection: ResultFilter, window: Window) -> Page[RunResult]:
    lines = _lines(session, actor, selection)
    return Page(_results(session, lines[window.offset : window.offset + window.limit], selection), len(lines))


def all_results(session: Session, actor: Actor, selection: ResultFilter) -> list[RunResult]:
    return _results(session, _lines(session, actor, selection), selection)


def _lines(session: Session, actor: Actor, selection: ResultFilter) -> list[list[int]]:
    """For each line of the table, the runs that could stand there, the best first.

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
    ranked = [[run_id for *_, run_id in sorted(runs, reverse=True)] for runs in projects.values()]
    return ranked if selection.runs == "latest" else [[run_id] for runs in ranked for run_id in runs]


def _standing(session: Session, candidates: list[int]) -> Run:
    """The first that has a labeled row, if any has."""
    runs = (session.get_one(Run, run_id) for run_id in candidates)
    if len(candidates) == 1:
        return next(runs)
    return next((run for run in runs if cases(outcomes_of(session, run)).any()), session.get_one(Run, candidates[0]))


def _results(session: Session, lines: list[list[int]], selection: ResultFilter) -> list[RunResult]:
    runs = [_standing(session, candidates) for candidates in lines]
    projects = list({run.project_id: project_of(session, run) for run in runs}.values())
    healths = {health.project.id: health for health in health_of(session, projects)}
    return [_result(session, run, healths[run.project_id], selection.text) for run in runs]


def _result(session: Session, run: Run, health: ProjectHealth, with_text: bool) -> RunResult:
    judged, project, usage = _judge(session, run), health.project, usage_of(session, run)
    verdict, write_ups = judged.result, _write_ups(session, judged, with_text)
    return RunResult(
        project=project.slug,
        project_name=project.name,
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
        production=Production(health.status, health.summary, health.status in TROUBLE),
    )


def _judge(session: Session, run: Run) -> Judgement:
    try:
        return judge_by_default(session, run)
    except InputError as error:  # one run must not take every project's results with it
        return Judgement(run, None, outcomes_of(session, run), {}, _NO_CASES, False, None, [error.detail])


def _write_ups(session: Session, judged: Judgement, with_text: bool) -> list[WriteUp]:
    outcomes = judged.outcomes
    notes = session.scalars(select(MissNote).where(MissNote.project_id == judged.run.project_id)).all()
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
    misses.sort(key=lambda miss: (miss.position, miss.question))
    return _with_text(session, judged.run, misses) if with_text else misses


def _with_text(session: Session, run: Run, misses: list[WriteUp]) -> list[WriteUp]:
    filled = []
    for start in range(0, len(misses), PAGE_ROWS):
        page = misses[start : start + PAGE_ROWS]
        details = details_at(session, run, {miss.position for miss in page})
        filled += [replace(miss, state=details[miss.position].state) for miss in page]
    return filled
