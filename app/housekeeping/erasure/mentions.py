"""Where words can turn up outside rows and decisions: what people typed, and what servers and files said."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Text, false, or_, select, type_coerce, update
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import ActivityEntry
from app.core.db.tables.audits import AuditPlan
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.datasets import Correction, Dataset, DatasetVersion, Upload
from app.core.db.tables.decisions import AskedWording
from app.core.db.tables.jobs import Job
from app.core.db.tables.monitors import Alert, Check, Monitor
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.queues import Queue, QueueItem
from app.core.db.tables.runs import MissNote, Run
from app.core.db.tables.thresholds import Pause, Revision
from app.core.db.tables.webhooks import Attempt, Delivery, Event
from app.core.db.tables.wordings import Try
from app.core.jobs.turns import Work
from app.core.kit.wording import count
from app.data.datasets.rows import PAGE_ROWS, in_pages
from app.housekeeping.erasure.targets import Target

_PLACES: dict[Any, str] = {
    MissNote: "note",
    Correction: "reason",
    QueueItem: "votes ruling",
    QuestionSet: "name note as_typed",
    AskedWording: "questions",
    Try: "name",
    Queue: "name",
    Dataset: "name caveats",
    DatasetVersion: "change warnings",
    Upload: "filename",
    Run: "name error caveats",
    Baseline: "name warnings",
    Revision: "note",
    Pause: "note",
    Monitor: "name",
    Candidate: "name error",
    AuditPlan: "problem",
    Check: "error reasons warnings",
    Alert: "resolution said",
    Event: "title lines data",
    Attempt: "error reply",
    Job: "title error result",
    ActivityEntry: "detail",
}


def found(session: Session, project: Project, target: Target) -> Iterator[tuple[Any, int, dict[str, Any]]]:
    """Yield each record that has the words: its table, its id, and those of its columns that change without them."""
    for table, names in _PLACES.items():
        columns = [getattr(table, name) for name in names.split()]
        for ids in in_pages(_candidates(session, project, target, table, columns)):
            for record_id, *values in session.execute(select(table.id, *columns).where(table.id.in_(ids))).all():
                clean = [_in_votes(target, value) if table is QueueItem else target.scrubbed(value) for value in values]
                changes = {name: new for name, old, new in zip(names.split(), values, clean, strict=True) if new != old}
                if "as_typed" in changes:  # it might no longer be its questions, which are shown in its place
                    changes["as_typed"] = None
                if changes:
                    yield table, record_id, changes


def _candidates(session: Session, project: Project, target: Target, table: Any, columns: list[Any]) -> list[int]:
    """List the ids of the records that may have the words, going by their stored text, which is not parsed."""
    stored = [type_coerce(column, Text) for column in columns]
    query = select(table.id, *stored).where(_within(table, project)).execution_options(yield_per=PAGE_ROWS)
    if table is QueueItem:  # there is one for each audited row, and SQL can rule them out, since they are all JSON
        query = query.where(or_(false(), *(phrase.may_be_in_columns(*stored) for phrase in target.in_notes)))
    records = session.connection().execute(query)
    return [id_ for id_, *texts in records if target.may_be_mentioned_in(" ".join(filter(None, texts)))]


def scrub(work: Work, project: Project, target: Target) -> None:
    for table, record_id, changes in found(work.session, project, target):
        work.session.execute(update(table).where(table.id == record_id).values(changes))
        work.save()
    # Baselines were read from labeled files, and their censuses count those files' meta values too.
    for baseline in work.session.scalars(select(Baseline).where(Baseline.project_id == project.id)).all():
        if baseline.census and baseline.census.get("meta"):
            baseline.census = baseline.census | {
                "meta": {key: _uncounted(one) for key, one in baseline.census["meta"].items()}
            }


def lasting(session: Session, project: Project, target: Target) -> list[str]:
    """Word a warning for each kind of record that has the words and can never change."""
    kept = {
        "wording": session.scalars(select(QuestionSet.questions).where(QuestionSet.project_id == project.id)).all(),
        "rules baseline": session.scalars(select(Baseline.rules).where(Baseline.project_id == project.id)).all(),
        "revision": [
            one.document for one in session.scalars(select(Revision).where(Revision.project_id == project.id))
        ],
    }
    counts = {noun: sum(map(target.mentioned_in, values)) for noun, values in kept.items()}
    return [f"The words stay in {count(many, noun)}, which cannot change." for noun, many in counts.items() if many]


def _within(table: Any, project: Project) -> ColumnElement[bool]:
    if table is ActivityEntry:
        return ActivityEntry.project == project.slug
    if table is DatasetVersion:
        return DatasetVersion.dataset_id.in_(select(Dataset.id).where(Dataset.project_id == project.id))
    if table is Attempt:
        return Attempt.delivery_id.in_(select(Delivery.id).where(Delivery.project_id == project.id))
    own: ColumnElement[bool] = table.project_id == project.id
    return own


def _in_votes(target: Target, votes: Any) -> Any:
    """Take the words out of votes' reasons for skipping. Labels stay, since an option may be spelled like the words."""
    if isinstance(votes, list):
        return [_in_votes(target, vote) for vote in votes]
    return votes and votes | {"skip": target.scrubbed(votes["skip"])}


def _uncounted(column: dict[str, Any]) -> dict[str, Any]:
    return {"values": [], "other": column["other"] + sum(rows for _, rows in column["values"])}
