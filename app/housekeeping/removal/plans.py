"""What deleting something would take with it, and what stands in the way."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Token
from app.core.db.tables.audits import Audit
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.datasets import Correction, Dataset, DatasetVersion, Row, StagedFile, Upload
from app.core.db.tables.decisions import Decision
from app.core.db.tables.monitors import UNDER_WAY, Alert, Check, Monitor, Tick
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.queues import ItemStatus, Queue, QueueItem, QueueStatus
from app.core.db.tables.runs import UNFINISHED, MissNote, Run
from app.core.db.tables.thresholds import Channel, Revision
from app.core.db.tables.webhooks import Event, Webhook
from app.core.kit.wording import count
from app.data.datasets.sealed import unopened_seal_of
from app.projects.webhooks.service import TEST


@dataclass(frozen=True)
class Deletion:
    goes: Annotated[dict[str, int], Field(description="How many of each kind of thing would be deleted.")]
    consequences: Annotated[list[str], Field(description="What else would change.")]
    reasons: Annotated[list[str], Field(description="Why it would be refused. Only a project's give way to `force`.")]

    def in_words(self) -> list[str]:
        kinds = {kind.replace("question_set", "wording"): amount for kind, amount in self.goes.items() if amount}
        return [count(amount, kind.replace("_", " ")[:-1]) for kind, amount in kinds.items()]


def of_run(session: Session, run: Run) -> Deletion:
    this = select(Run.id).where(Run.id == run.id)
    sharing = (Run.id == run.rows_id) | (Run.holder_id == run.rows_id)
    goes = {"runs": 1, "scored_rows": 0 if _count(session, sharing, Run.id != run.id, ~Run.hidden) else run.rows_done}
    return Deletion(goes, _after_runs(session, this), _resting_on(session, this))


def of_dataset(session: Session, dataset: Dataset, notes: list[int] | None = None) -> Deletion:
    """Plan a dataset's deletion. A caller that already has `notes_only_in` the dataset passes them as `notes`."""
    runs = runs_on(dataset.id)
    goes = {
        "rows": _rows(session, Upload.dataset_id == dataset.id),
        "versions": _count(session, DatasetVersion.dataset_id == dataset.id),
        "label_corrections": _count(session, Correction.dataset_id == dataset.id),
        "miss_notes": len(notes_only_in(session, dataset) if notes is None else notes),
        "waiting_files": _count(session, StagedFile.dataset_id == dataset.id),
        "runs": _count(session, Run.id.in_(runs)),
    }
    monitors = session.scalars(select(Monitor.name).where(Monitor.dataset_id == dataset.id).order_by(Monitor.id))
    bereft = [f"The monitor “{name}” will alert instead of running, until it has another dataset." for name in monitors]
    if unopened_seal_of(session, dataset.id):
        bereft.append("Its sealed rows go too, and no download has them. To keep them, lift the seal first.")
    return Deletion(goes, bereft + _after_runs(session, runs), _resting_on(session, runs))


def of_project(session: Session, project: Project) -> Deletion:
    def within(table: Any, *conditions: ColumnElement[bool]) -> int:
        return _count(session, table.project_id == project.id, *conditions)

    goes = {
        "datasets": within(Dataset),
        "rows": _rows(session, Upload.project_id == project.id, Upload.dataset_id.is_not(None)),
        "label_corrections": within(Correction),
        "miss_notes": within(MissNote),
        "waiting_files": within(StagedFile),
        "question_sets": within(QuestionSet),
        "runs": within(Run, ~Run.hidden),
        "baselines": within(Baseline, ~Baseline.storing),
        "revisions": within(Revision),
        "channels": within(Channel),
        "monitors": within(Monitor),
        "decisions": within(Decision),
        "audits": within(Audit),
        "checks": within(Check),
        "alerts": within(Alert),
        "webhooks": within(Webhook),
        "events": within(Event, Event.type != TEST),
        "project_tokens": within(Token, Token.revoked_at.is_(None)),
    }
    channels = session.scalars(select(Channel).where(Channel.project_id == project.id).order_by(Channel.name))
    live = [
        f"The channel {channel.name} serves revision {channel.revision.number}, and whatever fetches it would fail."
        for channel in channels
    ]
    runs = select(Run.id).where(Run.project_id == project.id)
    return Deletion(goes, _stopped(session, runs) + _queues_on(session, runs), live)


def runs_on(*dataset_ids: int) -> Select[int]:
    return select(Run.id).join(Run.dataset_version).where(DatasetVersion.dataset_id.in_(dataset_ids)).correlate(None)


def notes_only_in(session: Session, dataset: Dataset) -> list[int]:
    """Find the miss notes on rows that no other dataset has, since a note may quote its row. This is slow."""
    noted = select(MissNote.state_hash).where(MissNote.project_id == dataset.project_id)
    if session.scalar(noted.limit(1)) is None:
        return []
    states = (
        select(Row.state_hash).join(Upload).where(Upload.project_id == dataset.project_id, Row.state_hash.in_(noted))
    )
    here, elsewhere = states.where(Upload.dataset_id == dataset.id), states.where(Upload.dataset_id != dataset.id)
    only_here = set(session.scalars(here.distinct()))
    if only_here:
        only_here -= set(session.scalars(elsewhere.distinct()))
    return [note_id for state, note_id in session.execute(noted.add_columns(MissNote.id)) if state in only_here]


def _resting_on(session: Session, runs: Select[int]) -> list[str]:
    published = select(Revision.number, Revision.run_id).where(Revision.run_id.in_(runs)).order_by(Revision.number)
    return [f"Revision {number} was published from run {run_id}." for number, run_id in session.execute(published)]


def _after_runs(session: Session, runs: Select[int]) -> list[str]:
    lines = _stopped(session, runs) + _queues_on(session, runs)
    for name in session.scalars(select(Monitor.name).join(Tick).where(UNDER_WAY, Tick.run_id.in_(runs))):
        lines.append(f"The check that the monitor “{name}” has under way is dropped, and judges nothing.")
    if checks := _count(session, Check.run_id.in_(runs)):
        lines.append(f"The figures of {count(checks, 'check')} stay, but the rows behind them can no longer be opened.")
    return lines


def _queues_on(session: Session, runs: Select[int]) -> list[str]:
    lines = []
    for queue in session.scalars(select(Queue).where(Queue.run_id.in_(runs)).order_by(Queue.id)).all():
        worked_on = _count(session, QueueItem.queue_id == queue.id, QueueItem.status != ItemStatus.WAITING)
        lost = f" It is not finished, so the work on {count(worked_on, 'row')} is lost."
        lines.append(f"The labeling queue “{queue.name}” is deleted." + lost * (queue.status == QueueStatus.OPEN))
    return lines


def _stopped(session: Session, runs: Select[int]) -> list[str]:
    unfinished = session.scalars(runs.where(Run.status.in_(UNFINISHED)).order_by(Run.id))
    return [f"Run {run_id} is not finished, and is stopped." for run_id in unfinished]


def _count(session: Session, *conditions: ColumnElement[bool]) -> int:
    return session.scalar(select(func.count()).where(*conditions)) or 0


def _rows(session: Session, *conditions: ColumnElement[bool]) -> int:
    return session.scalar(select(func.sum(Upload.rows)).where(*conditions)) or 0
