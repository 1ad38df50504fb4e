"""What labeled rows have shown of each revision."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.db.tables.base import NEW_IDS, JsonList, JsonObject, ProjectRecord


class Counted(ProjectRecord):
    """The rows that one check added to a revision's running evidence, which are from `first_at` on.

    `positions` are theirs in the dataset, `states` their hashes as 64-bit numbers, and `wrong` a Batch's, under the
    labels of the dataset's `version`.
    """

    __tablename__ = "counted_rows"
    __table_args__ = (Index(None, "project_id", "revision"), NEW_IDS)

    revision: Mapped[int]
    check_id: Mapped[int] = mapped_column(ForeignKey("checks.id", ondelete="CASCADE"), index=True)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    version: Mapped[int]
    first_at: Mapped[datetime]
    labels_a_year: Mapped[int] = mapped_column(BigInteger)
    wrong: Mapped[JsonObject]
    positions: Mapped[JsonList] = mapped_column(deferred=True)
    states: Mapped[bytes] = mapped_column(deferred=True)
