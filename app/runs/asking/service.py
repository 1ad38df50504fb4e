"""Starting runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.selection import Selection
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run, RunKind, RunPurpose, RunStatus
from app.core.jobs.queue import enqueue
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict, Refusal
from app.core.kit.lookup import find
from app.data.datasets.rows import checked_fit, find_version
from app.data.datasets.sealed import seal_of, sealed_positions, unopened_seal_of
from app.data.datasets.service import adopt_questions
from app.runs.asking import models
from app.runs.asking.lifecycle import turn_for
from app.runs.asking.schemas import NewRun, Repeat
from app.runs.asking.tries import note_try
from jevboard.evals.questions import DEFAULT_MODEL, Questions
from jevboard.jev.connections import DEFAULT_CONNECTION
from jevboard.jev.demo import DEMO_ALIAS

_INHERITED = (
    *("project_id", "name", "purpose", "selection", "question_set_id", "questions", "meta_fields", "biased"),
    *("model", "connection", "fresh", "unlabeled", "price", "endpoint", "version", "pinned_model"),
    *("reach", "candidate_number"),
)


@dataclass(frozen=True)
class RunInputs:
    """A NewRun with its records looked up and its defaults filled in."""

    version: DatasetVersion
    question_set: QuestionSet
    model: str
    connection: str
    rival_id: int | None


def inputs_of(session: Session, project: Project, new: NewRun) -> RunInputs:
    version = find_version(session, find(session, Dataset, new.dataset_id, project), new.version)
    named = new.question_set_id
    question_set = version.question_set if named is None else find(session, QuestionSet, named, project)
    if question_set is None:
        raise Refusal("This dataset has no questions of its own yet. Choose a wording.")
    usual = DEMO_ALIAS if project.demo_version else DEFAULT_MODEL
    rival_id = None if new.rival_of is None else find(session, Run, new.rival_of, project).id
    model = new.model or question_set.model or usual
    return RunInputs(version, question_set, model, new.connection or DEFAULT_CONNECTION, rival_id)


def start_run(session: Session, actor: Actor, project: Project, new: NewRun) -> Run:
    inputs = inputs_of(session, project, new)
    run = create_run(
        session,
        actor.name,
        inputs.version,
        inputs.question_set.questions,
        inputs.model,
        connection=inputs.connection,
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
    connection: str,
    purpose: RunPurpose = RunPurpose.EXPERIMENT,
    positions: Sequence[int] | None = None,
    name: str | None = None,
    question_set_id: int | None = None,
    fresh: bool = False,
    unlabeled: bool = False,
    max_cost: float | None = None,
    reuses: Sequence[int] = (),
    tried_as: Questions | None = None,
) -> Run:
    """Queue a run of the version's rows at `positions`, or of all of them. Raises InputError if a label does not fit.

    A `fresh` run still takes the answers that the runs in `reuses` paid for. Unless it is a monitor's, the run counts
    as a try of the wording `tried_as`, which is by default `questions`.
    """
    chosen = models.find_connection(connection)
    checked_fit(version, questions, unlabeled=unlabeled)
    run = Run(
        project_id=version.dataset.project_id,
        name=name or _name(version, None),
        purpose=purpose,
        selection=_select(session, version, purpose, range(version.stop) if positions is None else positions),
        kind=RunKind.ASK,
        author=author,
        dataset_version=version,
        question_set_id=question_set_id,
        questions=questions,
        model=model,
        connection=DEFAULT_CONNECTION if models.is_demo(model) else connection,
        fresh=fresh,
        unlabeled=unlabeled,
        reuses=list(reuses),
        price=models.price_for(model, chosen),
        max_cost=max_cost,
        caveats=version.caveats,
        meta_fields=list(version.census["meta"]),
    )
    _queue(session, run)
    if purpose != RunPurpose.MONITOR:
        note_try(session, run, tried_as or questions)
        if question_set_id is not None:
            adopt_questions(session, version, question_set_id)
    return run


def _select(session: Session, version: DatasetVersion, purpose: RunPurpose, positions: Sequence[int]) -> Selection:
    """Select the rows at `positions` that a run may ask: those with a text, and those that no seal closes to it.

    A monitor tries no wording, so it passes over the sealed rows only until they are opened.
    """
    seal = (unopened_seal_of if purpose == RunPurpose.MONITOR else seal_of)(session, version.dataset_id)
    closed = [] if purpose == RunPurpose.SEALED else sealed_positions(session, version, seal)
    wanted = Selection.of(positions, seal.id if seal else None)
    selection = wanted.without([*closed, *version.textless_in(wanted.span)])
    if version.dataset.erased and not selection:
        raise Conflict(f"All of these rows have been erased{' or are sealed' * bool(closed)}, so none can be asked.")
    if closed and not selection:
        raise Conflict("All of these rows are sealed. Open the seal to ask them.")
    return selection


def positions_to_repeat(run: Run) -> Sequence[int]:
    """Return the positions to ask again. Those of a whole stretch include the rows that were sealed at the time."""
    return run.positions if run.purpose.picks_rows else run.selection.span


def repeat(session: Session, actor: Actor, source: Run, changes: Repeat) -> Run:
    """Ask the same rows again: with other questions, model or connection, afresh, or under an alias's new version."""
    version, asked = rows_of(source), source.question_set_id
    if source.purpose == RunPurpose.SEALED:
        raise Conflict("These rows are sealed. To ask them again, open the seal again, which is recorded.")
    if source.purpose == RunPurpose.TRIAL:
        raise Conflict("This run tried a wording on a few picked rows. Reword it again, or run it all.")
    asked = asked if changes.question_set_id is None else changes.question_set_id
    question_set = None if asked is None else find(session, QuestionSet, asked, source.project_id)
    run = create_run(
        session,
        actor.name,
        version,
        question_set.questions if question_set else source.questions,
        changes.model or source.model,
        connection=changes.connection or source.connection,
        name=_name(version, question_set),
        question_set_id=asked,
        fresh=changes.fresh,
        unlabeled=source.unlabeled if changes.unlabeled is None else changes.unlabeled,
        max_cost=changes.max_cost if "max_cost" in changes.model_fields_set else source.max_cost,
        purpose=RunPurpose.SAMPLE if source.purpose.picks_rows else RunPurpose.EXPERIMENT,
        positions=positions_to_repeat(source),
    )
    run.source_id, run.caveats = source.id, source.caveats
    if (run.questions, run.model, run.connection) == (source.questions, source.model, source.connection):
        run.reach, run.candidate_number = source.reach, source.candidate_number
    return run


def retry(session: Session, actor: Actor, source: Run) -> Run:
    """Start a run that keeps the source's answers and asks only what the source left unanswered."""
    version = rows_of(source)
    require_done(source)
    if not source.rows_unanswered:
        raise Conflict("The run has no unanswered rows.")
    own = {"max_cost": source.max_cost, "started_at": source.started_at}
    return _queue(session, derived_run(actor, source, RunKind.RETRY, version, **own))


def rows_of(source: Run) -> DatasetVersion:
    """Return the dataset version that a run asked. Raises Conflict for an imported run."""
    if source.dataset_version is None:
        raise Conflict("An imported run has no text or dataset. Upload its labeled file, and start a run on that.")
    return source.dataset_version


def require_done(source: Run) -> None:
    if source.status != RunStatus.DONE:
        raise Conflict(f"The run is {source.status}. Let it finish first.")


def derived_run(actor: Actor, source: Run, kind: RunKind, version: DatasetVersion, **own: Any) -> Run:
    """Make a run like the source, without the rows that the version has removed. `own` overrides any field."""
    fields = {name: getattr(source, name) for name in _INHERITED}
    # Picked rows have the labels of one queue, whatever is said of others in the dataset.
    fields["caveats"] = source.caveats if source.purpose.picks_rows else version.caveats
    run = Run(kind=kind, author=actor.name, dataset_version=version, source_id=source.id, **fields | own)
    run.selection = run.selection.without(version.holes)
    if not run.rows:
        raise Conflict("All of these rows have been removed from the dataset.")
    return run


def _queue(session: Session, run: Run) -> Run:
    run.status = RunStatus.QUEUED
    session.add(run)
    session.flush()
    enqueue(session, turn_for(run))
    return run


def _name(version: DatasetVersion, question_set: QuestionSet | None) -> str:
    return (version.dataset.name + (f" · {question_set.name}" if question_set else ""))[:200]
