"""Trying a rewording on a few rows, and running it on all of them."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.projects import QuestionSet
from app.core.db.tables.runs import Run, RunPurpose, RunStatus
from app.core.db.tables.wordings import Trial
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find, project_of
from app.core.kit.wording import gist
from app.core.settings import settings
from app.data.questions.diffs import question_diff
from app.data.questions.service import create_question_set
from app.experiments.workbench.bench import Bench
from app.experiments.workbench.schemas import FullRun, Group, NewTrial, TrialOut, TrialResult
from app.experiments.workbench.wording import reworded
from app.runs.asking.columns import outcomes_of
from app.runs.asking.estimate import Estimate, estimate
from app.runs.asking.lists import line_of
from app.runs.asking.models import is_demo
from app.runs.asking.schemas import NewRun, Repeat
from app.runs.asking.service import RunInputs, create_run, positions_to_repeat, repeat, rows_of
from jevboard.errors import InputError
from jevboard.evals.questions import gold_names
from jevboard.formats.config import Config
from jevboard.formats.hashes import to_json
from jevboard.jev.connections import DEFAULT_CONNECTION

PICKED = "These rows were picked for a mix-up, to try a wording. They are no random sample, so its figures are too low."
_GIVEN_UP = RunStatus.CANCELLED, RunStatus.FAILED


def start_trial(session: Session, actor: Actor, base: Run, new: NewTrial) -> tuple[Trial, bool]:
    """Ask the reworded question alone. Return the trial, and whether it is a new one."""
    bench, qid = Bench.named(session, base, new.question, new.gold, new.predicted), new.question
    questions = {qid: reworded(qid, base.questions[qid], new.instructions, new.descriptions)}
    if to_json(questions[qid]) == to_json(base.questions[qid]):
        raise InputError("Nothing is reworded yet. Change a description or the instructions.")
    if not (sample := sorted(bench.outcomes.position[bench.drawn(new.others)].tolist())):
        raise Conflict("The run has no scored row for this question that is not sealed.")
    lock(session, base)
    connection = DEFAULT_CONNECTION if is_demo(base.model) else new.connection or base.connection
    about = {"question": qid, "gold": bench.gold, "predicted": bench.predicted}
    for earlier in session.scalars(listed_trials(base).filter_by(**about)).all():
        run = session.get_one(Run, earlier.run_id)
        same = to_json(run.questions) == to_json(questions) and list(run.positions) == sample
        if same and run.connection == connection and run.status not in _GIVEN_UP:
            return earlier, False
    run = create_run(
        session,
        actor.name,
        rows_of(base),
        questions,
        base.model,
        connection=connection,
        name=gist(f"Rewording of {qid}: {' and '.join(bench.names)}", 200),
        max_cost=base.max_cost,
        positions=sample,
        purpose=RunPurpose.TRIAL,
        tried_as=base.questions | questions,
    )
    run.caveats = [*base.caveats, PICKED]
    trial = Trial(project_id=base.project_id, base_id=base.id, run_id=run.id, author=actor.name, **about)
    session.add(trial)
    session.flush()
    return trial, True


def listed_trials(base: Run) -> Select[Trial]:
    """List the trials of a run and of its whole line of rescored runs, which have the same answers."""
    shown = select(Run.id).where(Run.id == Trial.run_id, ~Run.hidden).exists()
    return select(Trial).where(Trial.base_id.in_(select(Run.id).where(line_of(base))), shown).order_by(Trial.id.desc())


def runs_of(session: Session, trial: Trial) -> tuple[Run, Run]:
    """Find the run that was reworded, under its latest labels, and the trial's own run."""
    base = find(session, Run, trial.base_id, trial.project_id)
    latest = select(Run).where(line_of(base), Run.status == RunStatus.DONE).order_by(Run.id.desc()).limit(1)
    return session.scalar(latest) or base, find(session, Run, trial.run_id, trial.project_id)


def bench_of(session: Session, trial: Trial) -> Bench:
    return Bench(session, runs_of(session, trial)[0], trial.question, trial.gold, trial.predicted)


def summary_of(session: Session, trial: Trial) -> TrialOut:
    (base, run), qid = runs_of(session, trial), trial.question
    names = gold_names(base.questions[qid])
    return TrialOut(
        **{name: getattr(trial, name) for name in ("id", "base_id", "run_id", "full_run_id", "author", "created_at")},
        **{name: getattr(run, name) for name in ("status", "connection", "rows", "calls", "cost")},
        question=qid,
        gold=names[trial.gold],
        predicted=names[trial.predicted],
        diff=question_diff(base.questions[qid], run.questions[qid]),
    )


def report_on(session: Session, trial: Trial, bench: Bench) -> TrialOut:
    summary, (base, run) = summary_of(session, trial), runs_of(session, trial)
    if run.status != RunStatus.DONE:
        return summary
    estimated = _estimate(session, base, run) if run.connection in settings().all_connections else None
    return replace(summary, result=_result(session, bench, run), estimate=estimated)


def run_it_all(session: Session, actor: Actor, trial: Trial, new: FullRun) -> tuple[Run, bool]:
    """Run a trial's wording on all rows, reusing what is answered. Return the run, and whether it is a new one."""
    base, run = runs_of(session, trial)
    lock(session, trial)
    earlier = session.get(Run, trial.full_run_id) if trial.full_run_id else None
    if earlier and earlier.status != RunStatus.CANCELLED:
        return earlier, False
    source = session.get(QuestionSet, base.question_set_id) if base.question_set_id else None
    config = Config(base.questions | run.questions, source.model if source else None)
    name = new.name or default_name(summary_of(session, trial))
    made = create_question_set(session, actor, project_of(session, base), config, name, new.note)
    cap = new.model_dump(include={"max_cost"}, exclude_unset=True)
    full = repeat(session, actor, base, Repeat(question_set_id=made.id, connection=run.connection, **cap))
    trial.full_run_id = full.id
    return full, True


def default_name(trial: TrialOut) -> str:
    return f"{gist(trial.question, 50)}: {gist(trial.gold, 50)} or {gist(trial.predicted, 50)}, reworded {trial.id}"


def _estimate(session: Session, base: Run, run: Run) -> Estimate:
    wording = QuestionSet(questions=base.questions | run.questions)
    inputs = RunInputs(rows_of(base), wording, base.model, run.connection, None)
    new = NewRun(dataset_id=inputs.version.dataset_id, unlabeled=base.unlabeled, max_cost=base.max_cost)
    return estimate(session, project_of(session, base), inputs, new, positions_to_repeat(base))


def _result(session: Session, bench: Bench, run: Run) -> TrialResult:
    asked = outcomes_of(session, run)
    _, index, own = np.intersect1d(bench.outcomes.position, asked.position, assume_unique=True, return_indices=True)
    after = asked.columns[bench.qid].take(own)
    unanswered, index, after = int((~after.answered).sum()), index[after.answered], after.take(after.answered)
    before = bench.column.take(index)
    was, now = before.predicted == before.gold, after.predicted == before.gold
    groups = []
    for name, rows in bench.groups.items():
        tried = np.isin(index, rows)
        counts = (int(mask.sum()) for mask in (tried, tried & now & ~was, tried & was & ~now))
        groups += [Group(name, len(rows), *counts)] if len(rows) else []
    still = ~was & ~now & np.isin(index, bench.groups["confused"])
    fixed, broken, wrong = (bench.rows(index[mask], after.take(mask)) for mask in (now & ~was, was & ~now, still))
    warnings = [f"Jev gave no usable answer on {unanswered:,} of the rows tried."] * bool(unanswered)
    if run.connection != bench.run.connection:
        warnings.append(
            f"This wording was tried on the connection {run.connection}, and the run on {bench.run.connection}, "
            "so a change may be the connection's doing."
        )
    elif run.answered_by and set(run.answered_by) != set(bench.run.answered_by):
        warnings.append(
            f"{' and '.join(run.answered_by)} answered this wording, and another version the run, "
            "so a change may be the model's doing, and running it all pays for every question."
        )
    net = sum((group.fixed - group.broken) * group.rows / group.tried for group in groups if group.tried)
    return TrialResult(groups, round(net), unanswered, fixed, broken, wrong, warnings)
