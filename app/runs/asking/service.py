"""Starting runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run, RunKind, RunPart, RunStatus
from app.core.jobs.queue import enqueue
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find
from app.data.datasets.rows import checked_fit, find_version
from app.data.datasets.sealed import seal_of, sealed_positions, unopened_seal_of
from app.data.datasets.service import adopt_questions
from app.runs.asking import models
from app.runs.asking.history import latest_of_each_line
from app.runs.asking.lifecycle import turn_for
from app.runs.asking.schemas import NewRun, Repeat
from app.runs.asking.tries import note_try
from jevboard.evals.questions import DEFAULT_MODEL, Questions
from jevboard.jev.demo import DEMO_ALIAS

NO_TRIAL = Run.part.is_distinct_from(RunPart.TRIAL)


@dataclass(frozen=True)
class RunInputs:
    """A NewRun with its records looked up and its defaults filled in."""

    version: DatasetVersion
    question_set: QuestionSet
    model: str
    rival_id: int | None


def inputs_of(session: Session, project: Project, new: NewRun) -> RunInputs:
    version = find_version(session, find(session, Dataset, new.dataset_id, project), new.version)
    question_set = find(session, QuestionSet, new.question_set_id, project)
    usual = DEMO_ALIAS if project.demo_version else DEFAULT_MODEL
    rival_id = None if new.rival_of is None else find(session, Run, new.rival_of, project).id
    return RunInputs(version, question_set, new.model or question_set.model or usual, rival_id)


def start_run(session: Session, actor: Actor, project: Project, new: NewRun) -> Run:
    inputs = inputs_of(session, project, new)
    run = create_run(
        session,
        actor.name,
        inputs.version,
        inputs.question_set.questions,
        inputs.model,
        name=new.name or _name(inputs.version, inputs.question_set),
        question_set_id=inputs.question_set.id,
        fresh=new.fresh,
        unlabeled=new.unlabeled,
        max_cost=new.max_cost,
    )
    run.source_id = inputs.rival_id
    return run


def create_run(
    session: Session,
    author: str,
    version: DatasetVersion,
    questions: Questions,
    model: str,
    *,
    name: str | None = None,
    question_set_id: int | None = None,
    fresh: bool = False,
    unlabeled: bool = False,
    max_cost: float | None = None,
    span: range | None = None,
    monitored: bool = False,
    reuses: Sequence[int] = (),
    sample: Sequence[int] | None = None,
    part: RunPart | None = None,
    tried_as: Questions | None = None,
) -> Run:
    """Queue a run on the version's rows, or a `span` or `sample` of them. Raises InputError if a label does not fit.

    A `fresh` run still takes the answers that the runs in `reuses` paid for. It passes over the sealed rows, or asks
    them alone if that is its `part`, and counts as a try of `tried_as` or else `questions`. A monitor's run is no try,
    and passes over the sealed rows only until they are opened.
    """
    checked_fit(version, questions, unlabeled=unlabeled)
    span, erased = range(version.stop) if span is None else span, version.dataset.erased
    # Erased rows are holes, but for those at the start: an emptied dataset may have a million there.
    span = range(next((stop for start, stop in erased if start <= span.start < stop), span.start), span.stop)
    seal = (unopened_seal_of if monitored else seal_of)(session, version.dataset_id)
    closed = set() if part == RunPart.SEALED else set(sealed_positions(session, version, seal))
    holes = sorted(position for position in closed.union(version.textless_in(span)) if position in span)
    if sample is not None:
        sample, holes = sorted(position for position in set(sample).difference(holes) if position in span), []
    rows = len(span) - len(holes) if sample is None else len(sample)
    if erased and not rows:
        raise Conflict(f"All of these rows have been erased{' or are sealed' * bool(closed)}, so none can be asked.")
    if closed and not rows:
        raise Conflict("All of these rows are sealed. Open the seal to ask them.")
    run = Run(
        project_id=version.dataset.project_id,
        name=name or _name(version, None),
        kind=RunKind.ASK,
        author=author,
        dataset_version=version,
        question_set_id=question_set_id,
        questions=questions,
        model=model,
        fresh=fresh,
        unlabeled=unlabeled,
        reuses=list(reuses),
        monitored=monitored,
        price=models.price_for(model),
        max_cost=max_cost,
        first_row=sample[0] if sample else span.start,
        rows=rows,
        sample=sample,
        part=part,
        seal_id=seal.id if seal else None,
        holes=holes,
        caveats=version.caveats,
        meta_fields=list(version.census["meta"]),
    )
    _queue(session, run)
    if not monitored:
        note_try(session, run, tried_as or questions)
        if question_set_id is not None:
            adopt_questions(session, version, question_set_id)
    return run


def repeat(session: Session, actor: Actor, source: Run, changes: Repeat) -> Run:
    """Ask the same rows again: with other questions or another model, afresh, or under an alias's new version."""
    version, asked = rows_of(source), source.question_set_id
    if source.part == RunPart.SEALED:
        raise Conflict("These rows are sealed. To ask them again, open the seal again, which is recorded.")
    if source.part == RunPart.TRIAL:
        raise Conflict("This run is a trial of a few picked rows. Try again from the workbench, or run it all.")
    asked = asked if changes.question_set_id is None else changes.question_set_id
    question_set = None if asked is None else find(session, QuestionSet, asked, source.project_id)
    run = create_run(
        session,
        actor.name,
        version,
        question_set.questions if question_set else source.questions,
        changes.model or source.model,
        name=_name(version, question_set),
        question_set_id=asked,
        fresh=changes.fresh,
        unlabeled=source.unlabeled if changes.unlabeled is None else changes.unlabeled,
        max_cost=changes.max_cost if "max_cost" in changes.model_fields_set else source.max_cost,
        span=source.span if source.sample is None else None,
        sample=source.sample,
    )
    run.source_id, run.caveats = source.id, source.caveats
    return run


def retry(session: Session, actor: Actor, source: Run) -> Run:
    """A new run with the source's answers, which asks only what it left unanswered."""
    version = rows_of(source)
    require_done(source)
    if not source.rows_unanswered:
        raise Conflict("The run has no unanswered rows.")
    own = {"max_cost": source.max_cost, "started_at": source.started_at}
    return _queue(session, derived_run(actor, source, RunKind.RETRY, version, **own))


def listed_runs(project: Project, *, superseded: bool = False) -> Select[Run]:
    """Newest first. A run that has been rescored is left out, and so is a trial, unless `superseded` asks for all."""
    query = select(Run).where(Run.project_id == project.id, ~Run.hidden).order_by(Run.id.desc())
    return query if superseded else query.where(latest_of_each_line(), NO_TRIAL)


def rows_of(source: Run) -> DatasetVersion:
    if source.dataset_version is None:
        raise Conflict("An imported run has no text or dataset. Upload its labeled file, and start a run on that.")
    return source.dataset_version


def require_done(source: Run) -> None:
    if source.status != RunStatus.DONE:
        raise Conflict(f"The run is {source.status}. Let it finish first.")


def derived_run(actor: Actor, source: Run, kind: RunKind, version: DatasetVersion, **own: Any) -> Run:
    """On the source's rows, less those that the version has removed."""
    same = "project_id name question_set_id questions model fresh unlabeled price first_row rows holes meta_fields"
    inherited = {
        name: getattr(source, name)
        for name in (*same.split(), "sample", "part", "seal_id", "endpoint", "version", "pinned_model", "biased")
    }
    # A sample has the labels of one queue, whatever is said of others in the dataset.
    inherited["caveats"] = version.caveats if source.sample is None else source.caveats
    removed = set(version.holes)
    run = Run(kind=kind, author=actor.name, dataset_version=version, source_id=source.id, **inherited | own)
    if run.sample is None:
        span = run.span
        run.holes = sorted({*run.holes, *version.holes_in(span)})
        run.rows = len(span) - len(run.holes)
    else:
        run.sample = [position for position in run.sample if position not in removed]
        run.rows = len(run.sample)
    if not run.rows:
        raise Conflict("All of these rows have been removed from the dataset.")
    return run


def _queue(session: Session, run: Run) -> Run:
    run.status, run.cursor = RunStatus.QUEUED, run.first_row
    session.add(run)
    session.flush()
    enqueue(session, turn_for(run))
    return run


def _name(version: DatasetVersion, question_set: QuestionSet | None) -> str:
    return (version.dataset.name + (f" · {question_set.name}" if question_set else ""))[:200]
