"""The guide from an empty project to its first audit. Its step follows from what the project has, so none is stored."""

from dataclasses import dataclass
from typing import ClassVar

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion, StagedFile
from app.core.db.tables.decisions import DailyTraffic
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import Queue, QueuePurpose, QueueStatus
from app.core.db.tables.runs import Run, RunStatus
from app.core.db.tables.thresholds import PRODUCTION
from app.data.datasets.service import listed_datasets
from app.data.datasets.summary import Labeling
from app.data.questions.service import listed_question_sets
from app.publishing.gates.explorer import Explorer, Focus
from app.publishing.gates.goal_form import fields_of
from app.publishing.gates.goals import USUAL_LEVEL, changed
from app.publishing.gates.service import Draft, draft_of
from app.publishing.revisions.service import preview_draft, starting_goal
from app.runs.asking.details import has_labels
from app.runs.asking.estimate import Estimate, estimate
from app.runs.asking.lists import RunList, listed_runs
from app.runs.asking.models import usual_connection
from app.runs.asking.schemas import NewRun
from app.runs.asking.service import inputs_of
from app.runs.queues.service import progress_of
from jevboard.errors import InputError
from jevboard.evals.applying import leading_first, leading_gates
from jevboard.evals.contract import FileGate, gates_in
from jevboard.evals.explorer import Group
from jevboard.evals.recommend import Gate


@dataclass(frozen=True)
class Step:
    """`name` says what to show, and `about` is the record that it is about."""

    name: str
    about: StagedFile | DatasetVersion | Run | Queue | None = None
    count: int = 0


@dataclass(frozen=True)
class AskStep:
    """A run that is ready to start, with its cost or else the reason why it cannot start."""

    name: ClassVar[str] = "ask"
    version: DatasetVersion
    new: NewRun
    estimate: Estimate | None
    trouble: InputError | None = None


@dataclass(frozen=True)
class GateStep:
    """A finished run's gates. A row would follow the `leading` ones, and the `lacking` ones miss the goal."""

    name: ClassVar[str] = "gate"
    draft: Draft
    goal_fields: dict[str, str]
    file_gates: list[FileGate]
    leading: list[FileGate]
    lacking: list[Gate]
    weak: list[Group]
    needs_review: bool


def step_of(session: Session, project: Project) -> Step | AskStep | GateStep:
    """Find the next step of a project that serves nothing. Unfinished work comes first, and then the newest."""
    files = select(StagedFile).filter_by(project_id=project.id, purpose=JobKind.DATASET_IMPORT)
    if staged := session.scalar(files.order_by(StagedFile.id.desc()).limit(1)):
        return Step("import", staged)
    queues = select(Queue).filter_by(project_id=project.id, purpose=QueuePurpose.SAMPLE, status=QueueStatus.OPEN)
    if queue := session.scalar(queues.order_by(Queue.id.desc()).limit(1)):
        return Step("label", queue, progress_of(session, queue).labeled)
    run = session.scalar(listed_runs(project, RunList.BY_PEOPLE).where(Run.status != RunStatus.CANCELLED).limit(1))
    version = session.scalar(listed_datasets(project).order_by(None).order_by(DatasetVersion.id.desc()).limit(1))
    if run and run.status != RunStatus.DONE:
        return Step("wait", run)
    if version and (run is None or version.created_at > run.created_at):
        return _ask(session, project, version)
    if run:
        return _gate(session, project, run) if has_labels(run) else Step("sample", run)
    decisions = decisions_logged(session, project, PRODUCTION)
    return Step("traffic", count=decisions) if decisions else Step("choose")


def decisions_logged(session: Session, project: Project, channel: str, *, gated: bool = False) -> int:
    """Count a channel's decisions, or with `gated` only those that were made under a revision."""
    logged = select(func.sum(DailyTraffic.decisions)).filter_by(project_id=project.id, channel=channel)
    return int(session.scalar(logged.where(DailyTraffic.revision > 0) if gated else logged) or 0)


def _ask(session: Session, project: Project, version: DatasetVersion) -> Step | AskStep:
    question_set = version.question_set or session.scalar(listed_question_sets(project).limit(1))
    if question_set is None:
        return Step("questions", version)
    chosen = {"dataset_id": version.dataset_id, "version": version.number, "question_set_id": question_set.id}
    unlabeled = Labeling(version, question_set).texts_alone
    new = NewRun.model_validate(chosen | {"connection": usual_connection(), "unlabeled": unlabeled})
    try:
        return AskStep(version, new, estimate(session, project, inputs_of(session, project, new), new))
    except InputError as trouble:
        return AskStep(version, new, None, trouble)


def _gate(session: Session, project: Project, run: Run) -> Step | GateStep:
    """Certify the project's goal. Only a certified gate with nothing to warn of is published without a review."""
    try:
        goal = starting_goal(session, run)[0]
        if project.goal is None:
            goal = changed(goal, certify=USUAL_LEVEL)
        draft = draft_of(session, run, goal)
    except InputError:  # the project's goal does not fit the run, as its Gates page explains
        return Step("goal", run)
    gates, impact = leading_first(draft.gates), preview_draft(session, draft, PRODUCTION)
    leading = leading_gates(impact.document) if not draft.refusals and gates[0].usable else []
    lacking = [part for gate in gates for part in (gate.parts if gate.usable else [gate]) if not part.usable]
    weak = _weak(session, draft, gates[0]) if leading else []
    risky = bool(impact.hazards or impact.cautions) or not all(gate.certified for gate in leading)
    return GateStep(draft, fields_of(goal), gates_in(impact.document), leading, lacking, weak, risky)


def _weak(session: Session, draft: Draft, gate: Gate) -> list[Group]:
    if gate.target is None:
        return []
    marked = [] if gate.threshold is None else [gate.threshold]
    return Explorer(session, draft.run, draft.goal, gate, Focus.model_validate({}), marked).weak
