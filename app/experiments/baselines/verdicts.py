"""Judging a run against a baseline under the house rule, and listing the cases behind the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.baselines import Baseline
from app.core.db.tables.runs import Run, RunStatus
from app.core.kit.errors import Conflict, NotFound
from app.core.kit.paging import Page, Window
from app.data.datasets.sealed import UNOPENED_SEALS
from app.experiments.baselines.choosing import OPPONENTS, flaw_of, opponent_of
from app.experiments.baselines.predictions import array_name, predictions_of, unread_rows, without_cases
from app.experiments.baselines.schemas import BeforeRelabels, Case, CaseAnswer, CaseFilter, Mark
from app.experiments.baselines.service import FIRST_ANSWERED, fitting_of, rules_of, written_after
from app.runs.asking.arrays import KEPT
from app.runs.asking.columns import outcomes_of
from app.runs.asking.details import details_at
from app.runs.reports.relabels import CHANGED_LABELS, relabels_of
from jevboard.errors import InputError
from jevboard.evals import house_rule
from jevboard.evals.house_rule import Predictions, Ruling, Verdict
from jevboard.evals.outcomes import NONE, Column, Outcomes
from jevboard.formats.fitting import dead_rules
from jevboard.formats.problems import counted, listed, quoted

MOST_COMMON = "most common label"
_MOST_ROWS_AHEAD = 1_000_000  # of all the runs together, since their columns are held in memory

_Judged = TypeVar("_Judged", Verdict, BeforeRelabels)


@dataclass(frozen=True)
class Judgement:
    """A run's verdict, with what it rests on. A `baseline` of None stands for the most common label."""

    run: Run
    baseline: Baseline | None
    outcomes: Outcomes
    predictions: Predictions
    result: Verdict
    written_after_run: bool
    before_relabels: BeforeRelabels | None
    warnings: list[str]

    @property
    def baseline_name(self) -> str:
        return self.baseline.name if self.baseline else MOST_COMMON


def judge_run(session: Session, run: Run, baseline: Baseline | None) -> Judgement:
    if run.status != RunStatus.DONE:
        raise Conflict(f"The run is {run.status}. The house rule judges a run once it is done.")
    outcomes = whole = outcomes_of(session, run)
    warnings = _check_questions(baseline, outcomes) if baseline else []
    predictions = predictions_of(session, run, outcomes, baseline)
    unread = unread_rows(session, run, outcomes, baseline)
    relabels, outcomes = relabels_of(session, run, outcomes), without_cases(outcomes, unread)
    if unread.any():
        warnings.append(f"Both sides leave out {counted(int(unread.sum()), 'row')} erased before the rules came.")
    result = house_rule.judge(outcomes, predictions)
    if baseline:
        warnings += _check_rows(baseline, outcomes, predictions, result.cases)
    before = None
    if relabels:
        firsts = without_cases(relabels.before, unread)
        then = house_rule.judge(firsts, predictions if baseline else house_rule.most_common(firsts))
        before = BeforeRelabels(relabels.count, then.jev_correct, then.baseline_correct, then.verdict)
    late = written_after(session, baseline, run)
    judged = Judgement(run, baseline, outcomes, predictions, result, late, before, warnings)
    return _without_a_pass(judged) if baseline and flaw_of(session, run, baseline, lambda: whole) else judged


def judge_by_default(session: Session, run: Run) -> Judgement:
    """Judge a run against its default baseline. If there are some but none is usable, it cannot pass."""
    opponent = opponent_of(session, run)
    judged = judge_run(session, run, opponent.baseline)
    judged = replace(judged, warnings=opponent.unusable + opponent.retired + judged.warnings)
    return _without_a_pass(judged) if opponent.unusable and not opponent.baseline else judged


def read_ahead_to_judge(session: Session, runs: Sequence[Run]) -> None:
    """Read what `judge_by_default` will ask of these runs, in the same few statements for any number of them.

    It does not read the rows that were corrected, or a baseline's uploaded answers.
    """
    datasets = {(run.dataset_id,) for run in runs}
    UNOPENED_SEALS.read_ahead(session, datasets)
    CHANGED_LABELS.read_ahead(session, datasets)
    OPPONENTS.read_ahead(session, [(run.project_id,) for run in runs])
    FIRST_ANSWERED.read_ahead(session, [(run.id,) for run in runs])
    arrays, rows = [], 0
    for run in sorted(runs, key=lambda run: run.rows):
        if (rows := rows + run.rows) <= _MOST_ROWS_AHEAD:
            names = [array_name(run, baseline) for (baseline,) in OPPONENTS.rows(session, run.project_id)]
            arrays += [(run.rows_id, name) for name in ("outcomes", *names)]
    KEPT.read_ahead(session, arrays)


def _without_a_pass(judged: Judgement) -> Judgement:
    before = judged.before_relabels
    return replace(judged, result=_no_pass(judged.result), before_relabels=before and _no_pass(before))


def _no_pass(outcome: _Judged) -> _Judged:
    return replace(outcome, verdict=Ruling.UNJUDGED) if outcome.verdict == Ruling.PASS else outcome


def list_cases(session: Session, judgement: Judgement, window: Window, which: CaseFilter) -> Page[Case]:
    """List a page of the cases behind a verdict, in row order."""
    outcomes, predictions = judgement.outcomes, judgement.predictions
    judged = outcomes if which.question is None else _only(outcomes, which.question)
    jev_right, baseline_right = house_rule.cases_right(judged), house_rule.cases_right(judged, predictions)
    wanted = house_rule.cases(judged)
    for mark, right in ((which.jev, jev_right), (which.baseline, baseline_right)):
        if mark:
            wanted &= right == (mark == Mark.RIGHT)
    index = np.flatnonzero(wanted)
    shown = {int(outcomes.position[row]): row for row in index[window.offset : window.offset + window.limit].tolist()}
    details = details_at(session, judgement.run, list(shown))
    items = [
        Case(
            position,
            details[position].state,
            bool(jev_right[row]),
            bool(baseline_right[row]),
            _answers(judged.columns, predictions, row),
        )
        for position, row in shown.items()
    ]
    return Page(items, len(index))


def label_at(column: Column, index: int) -> str | None:
    return column.names[index] if index > NONE else None


def _only(outcomes: Outcomes, question: str) -> Outcomes:
    if question not in outcomes.columns:
        raise NotFound(f"The run has no question {quoted(question)}. It has {listed(outcomes.columns)}.")
    return replace(outcomes, columns={question: outcomes.columns[question]})


def _answers(columns: Mapping[str, Column], predictions: Predictions, row: int) -> dict[str, CaseAnswer]:
    return {
        qid: CaseAnswer(
            column.names[column.gold[row]],
            label_at(column, column.predicted[row]),
            label_at(column, predictions[qid][row]),
        )
        for qid, column in columns.items()
        if column.gold[row] > NONE
    }


def _check_questions(baseline: Baseline, outcomes: Outcomes) -> list[str]:
    asked = {qid: column.question for qid, column in outcomes.columns.items() if column.labeled.any()}
    fitting = fitting_of(baseline, asked)
    if asked and not fitting.answered:
        raise InputError(f"The baseline answers none of this run's questions, which are {listed(asked)}.")
    return fitting.warnings(list(asked)) + (dead_rules(rules_of(baseline)) if baseline.rules else [])


def _check_rows(baseline: Baseline, outcomes: Outcomes, predictions: Predictions, cases: int) -> list[str]:
    answered = np.logical_or.reduce([predicted > NONE for predicted in predictions.values()])
    blank = int((house_rule.cases(outcomes) & ~answered).sum())
    if blank == cases and baseline.rules is None:
        raise InputError(
            "The baseline has no usable answer for any of this run's rows. Each text in its file must be exactly "
            "as in the dataset, and each answer one of the question's labels."
        )
    hint = " Each text in its file must be exactly as in the dataset." if baseline.rules is None else ""
    return [f"The baseline gives no answer on {counted(blank, 'row')}, and gets those wrong.{hint}"] if blank else []
