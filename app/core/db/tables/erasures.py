from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.core.db.tables.base import JsonList, JsonText, OneOf, ProjectRecord


class ErasureKind(StrEnum):
    TEXT = "text"
    META = "meta"
    DATASET = "dataset"
    RETENTION = "retention"  # of the rows that audits copied from decisions whose text is now too old
    LEFTOVERS = "leftovers"  # of the hashes and lengths that rows which were erased earlier still have


# Nobody asks for these. The worker starts their jobs, and their records go when they are done.
UPKEEP = (ErasureKind.RETENTION, ErasureKind.LEFTOVERS)


class Erasure(ProjectRecord):
    """A request to erase text.

    `wanted` is what to look for, and `stand_ins` pairs the hashes of erased states with their replacements.
    Neither is ever shown, and both are erased before the job ends.
    """

    __tablename__ = "erasures"

    kind: Mapped[ErasureKind] = mapped_column(OneOf(ErasureKind))
    wanted: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    stand_ins: Mapped[bytes | None] = mapped_column(deferred=True)
    dataset_id: Mapped[int | None]  # the one to empty; it may have been deleted since
    author: Mapped[str]
    job_id: Mapped[int | None]
    rows: Mapped[int] = mapped_column(default=0)
    decisions: Mapped[int] = mapped_column(default=0)
    warnings: Mapped[JsonList] = mapped_column(default=list)  # what it cannot reach
    finished_at: Mapped[datetime | None]

    @property
    def status(self) -> str:
        return "done" if self.finished_at else "running"
