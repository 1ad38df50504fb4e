"""Long work, and the workers that do it."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, false
from sqlalchemy.orm import Mapped, Session, mapped_column, object_session

from app.core.db.tables.base import Base, JsonObject, JsonText, OneOf, Record, now

RECONCILING = 1  # the id of the heartbeat that says when any worker last finished reconciling
SILENCE = timedelta(seconds=20)  # after which no worker counts as alive


class JobKind(StrEnum):
    DATASET_IMPORT = "dataset_import"
    LABEL_MERGE = "label_merge"
    OPTION_RENAME = "option_rename"
    CACHE_IMPORT = "cache_import"
    BASELINE_IMPORT = "baseline_import"
    DECISION_IMPORT = "decision_import"
    DECISION_COPY = "decision_copy"
    RETENTION = "retention"
    RESCORE = "rescore"
    EXPORT = "export"
    DELETION = "deletion"
    ERASURE = "erasure"
    TEXT_RETENTION = "text_retention"
    SAMPLE = "sample"
    RECOUNT = "recount"
    SEARCH_INDEX = "search_index"
    DECISION_INDEX = "decision_index"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    STOPPING = "stopping"  # it failed or was cancelled, and what it left is being cleared up
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


WORKING = (JobState.QUEUED, JobState.RUNNING)
UNENDED = (*WORKING, JobState.STOPPING)


class Job(Record):
    """One piece of long work. `params` say what to do and `cursor` how far it has got; people see `done` of `total`.

    `subject_id` is the record that it works on, in the table that its kind implies. `file` is a path in the data
    folder, and only a worker that has the file takes the job. It is `stuck` if its clearing up keeps failing.
    """

    __tablename__ = "jobs"

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), index=True)
    kind: Mapped[JobKind] = mapped_column(OneOf(JobKind))
    state: Mapped[JobState] = mapped_column(OneOf(JobState), default=JobState.QUEUED, index=True)
    title: Mapped[str]
    author: Mapped[str]
    subject_id: Mapped[int | None]
    params: Mapped[JsonObject]
    file: Mapped[str | None]

    cursor: Mapped[JsonObject] = mapped_column(default=dict)
    stage: Mapped[str | None]
    stage_at: Mapped[datetime] = mapped_column(default=now)
    done: Mapped[int] = mapped_column(BigInteger, default=0)
    total: Mapped[int | None] = mapped_column(BigInteger)
    result: Mapped[JsonObject] = mapped_column(default=dict)
    error: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    finished_at: Mapped[datetime | None]
    stuck: Mapped[bool] = mapped_column(default=False, server_default=false())

    @property
    def rate(self) -> float | None:
        """Rows a second in this stage, once there is enough to go on."""
        seconds = (now() - self.stage_at).total_seconds()
        return self.done / seconds if self.state == JobState.RUNNING and self.done and seconds > 1 else None

    @property
    def lacks_worker(self) -> bool:
        """Whether no worker is alive to go on with it."""
        session = object_session(self)
        return session is not None and not Heartbeat.reconciled_lately(session)


class Heartbeat(Base):
    """When each worker was last heard from, by its id, and one more row: RECONCILING."""

    __tablename__ = "heartbeat"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    seen_at: Mapped[datetime]

    @classmethod
    def reconciled_lately(cls, session: Session) -> bool:
        last = session.get(cls, RECONCILING)
        return last is not None and now() - last.seen_at < SILENCE
