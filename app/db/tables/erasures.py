from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import JsonList, JsonText, OneOf, ProjectRecord


class ErasureKind(StrEnum):
    TEXT = "text"
    META = "meta"
    DATASET = "dataset"


class Erasure(ProjectRecord):
    """`wanted` is what to look for. It is never shown, and is itself erased before the job ends."""

    __tablename__ = "erasures"

    kind: Mapped[ErasureKind] = mapped_column(OneOf(ErasureKind))
    wanted: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    dataset_id: Mapped[int | None]  # the one to empty; it may have been deleted since
    author: Mapped[str]
    job_id: Mapped[int | None]
    rows: Mapped[int]
    decisions: Mapped[int]
    warnings: Mapped[JsonList]  # what it cannot reach
    finished_at: Mapped[datetime | None]

    @property
    def status(self) -> str:
        return "done" if self.finished_at else "running"
