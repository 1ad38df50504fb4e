"""The results table: each project's finished runs under the house rule, with what they cost and their misses."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session, aliased

from app.baselines.predictions import default_baseline
from app.datasets.rows import PAGE_ROWS
from app.db.tables.projects import Project
from app.db.tables.runs import MissNote, Run, RunKind, RunStatus
from app.kit.actors import Actor
from app.kit.lookup import find_project, project_of
from app.kit.paging import Page, Window, page_of
from app.results.schemas import ResultFilter, RunResult, WriteUp
from app.runs.columns import usage_of
from app.runs.details import details_at
from app.runs.models import is_demo
from app.verdicts.service import Judgement, judge_run, label_at
from jevboard.errors import InputError
from jevboard.evals.arrays import unsigned


def page_of_results(session: Session, actor: Actor, selection: ResultFilter, window: Window) -> Page[RunResult]:
    page = page_of(session, _runs(session, actor, selection), window)
    return page.map(lambda run: result_of(session, run, with_text=selection.text))


def all_results(session: Session, actor: Actor, selection: ResultFilter) -> list[RunResult]:
    runs = session.scalars(_runs(session, actor, selection)).all()
    return [result_of(session, run, with_text=selection.text) for run in runs]


def result_of(session: Session, run: Run, *, with_text: bool = False) -> RunResult:
    """Against the newest baseline that fits the run, or else the most common label."""
    judged, project, usage = _judge(session, run), project_of(session, run), usage_of(session, run)
    verdict = judged.result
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
        cost=usage.cost,
        mean_latency=usage.latency.mean if usage.latency else None,
        misses=_misses(session, judged, with_text),
        warnings=judged.warnings,
    )


def _runs(session: Session, actor: Actor, selection: ResultFilter) -> Select[Run]:
    """Without monitors' runs, which often see the newest rows alone, and all but the last of a chain of rescores."""
    later = aliased(Run)
    rescored = exists().where(later.source_id == Run.id, later.kind == RunKind.RESCORE, later.status == RunStatus.DONE)
    judged = [Run.status == RunStatus.DONE, ~Run.monitored, Run.rows > 0, (Run.kind != RunKind.RESCORE) | ~rescored]
    if selection.project is not None:
        judged.append(Run.project_id == find_project(session, selection.project, actor).id)
    if actor.project_id is not None:
        judged.append(Run.project_id == actor.project_id)
    if selection.runs == "latest":
        judged = [Run.id.in_(select(func.max(Run.id)).where(*judged).group_by(Run.project_id))]
    return select(Run).join(Project).where(*judged).order_by(Project.name, Project.id, Run.id.desc())


def _judge(session: Session, run: Run) -> Judgement:
    try:
        return judge_run(session, run, default_baseline(session, run))
    except InputError:  # one unusable upload must not take every project's results with it
        return judge_run(session, run, None)


def _misses(session: Session, judged: Judgement, with_text: bool) -> list[WriteUp]:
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
