"""Samples that people label, an item at a time."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import NEW_IDS, JsonList, JsonObject, JsonText, OneOf, ProjectRecord


class QueuePurpose(StrEnum):
    """What a queue's labels are for."""

    SAMPLE = "sample"  # choosing gates, on rows drawn from a run
    AUDIT = "audit"  # checking the gates that are served, on decisions drawn from production
    CANDIDATE = "candidate"  # certifying a candidate, on the rows of its run that audits left unlabeled


class QueueStatus(StrEnum):
    OPEN = "open"
    FINISHED = "finished"


class ItemStatus(StrEnum):
    WAITING = "waiting"
    IN_REVIEW = "in_review"  # labeled once, and waiting for a second person
    DISPUTED = "disputed"
    LABELED = "labeled"
    SKIPPED = "skipped"


UNDECIDED = (ItemStatus.WAITING, ItemStatus.IN_REVIEW, ItemStatus.DISPUTED)
BY_ERASURE = "erasure"  # in place of who ruled, where an item was skipped because its text was erased


class Queue(ProjectRecord):
    """Items for people to label. Those of a sample are drawn from the run `run_id`.

    Finishing a queue makes the run `sample_run_id`, which may be deleted later.
    """

    __tablename__ = "labeling_queues"  # on SQLite, DBOS has a table named queues

    name: Mapped[str]
    purpose: Mapped[QueuePurpose] = mapped_column(OneOf(QueuePurpose))
    author: Mapped[str]
    status: Mapped[QueueStatus] = mapped_column(OneOf(QueueStatus), default=QueueStatus.OPEN)
    questions: Mapped[JsonObject]
    size: Mapped[int]
    seed: Mapped[int]
    by: Mapped[str | None]  # the meta field or question for each of whose values it drew a size
    blind: Mapped[bool]
    second_review: Mapped[float]
    # The items at its end that nobody had reached when it was finished. The sample is the items before them.
    unreached: Mapped[int] = mapped_column(default=0, server_default="0")
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    sample_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    finished_at: Mapped[datetime | None]


class QueueItem(ProjectRecord):
    """One thing to label. `subject` finds it among what the queue was drawn from, and ids rise in the order drawn.

    No text is copied here.

    A vote is one person's `labels` or reason to `skip`, with `who` they are and their `name`. An item that goes `twice`
    takes two `votes`, and an editor's `ruling` overrides any. `status` and `first_by` are derived from those.
    """

    __tablename__ = "queue_items"
    __table_args__ = (Index(None, "queue_id", "status", "id"), NEW_IDS)

    queue_id: Mapped[int] = mapped_column(ForeignKey("labeling_queues.id", ondelete="CASCADE"))
    subject: Mapped[int]
    twice: Mapped[bool]
    votes: Mapped[JsonList] = mapped_column(default=list)
    ruling: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    status: Mapped[ItemStatus] = mapped_column(OneOf(ItemStatus), default=ItemStatus.WAITING)
    first_by: Mapped[str | None]
    held_by: Mapped[str | None] = mapped_column("holder")
    held_until: Mapped[datetime | None]

    queue: Mapped[Queue] = relationship()

    @property
    def outcome(self) -> dict[str, Any] | None:
        """The vote that counts, once there is one."""
        return None if self.status in UNDECIDED else self.ruling or self.votes[0]
