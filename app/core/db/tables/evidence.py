"""What labeled rows have shown of each revision. It is stored once, and health, alarms and reports all read it."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from app.core.db.tables.base import NEW_IDS, JsonList, JsonObject, ProjectRecord


class EvidenceBatch(ProjectRecord):
    """The labeled rows that one check brought for one revision, as `jevboard.evals.evidence.Batch` describes them.

    An audit's rows have its `channel`, and a run's have none. `marks`, `counted`, `times`, `positions` and `states`
    each have an entry for every row: a character, a 0 or a 1, a 64-bit time, its place in the dataset, and its state's
    64-bit hash. The marks follow the labels of the dataset's `version`.
    """

    __tablename__ = "evidence"
    __table_args__ = (Index(None, "project_id", "revision"), NEW_IDS)

    revision: Mapped[int]
    channel: Mapped[str | None]
    check_id: Mapped[int] = mapped_column(ForeignKey("checks.id", ondelete="CASCADE"), index=True)
    audit_id: Mapped[int | None] = mapped_column(ForeignKey("audits.id", ondelete="SET NULL"), index=True)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    version: Mapped[int]
    first_at: Mapped[datetime]
    last_at: Mapped[datetime]
    answered_by: Mapped[JsonList]
    labels_a_year: Mapped[int] = mapped_column(BigInteger)
    stands_for: Mapped[float]
    weights: Mapped[JsonObject] = mapped_column(default=dict, server_default="{}")
    promised: Mapped[JsonList]  # the names of the marks that together say whether a row was acted on, and right
    proves: Mapped[bool]  # a gate of the revision's promise covers a counted row
    recovered_after: Mapped[int | None]  # the number of its rows after which the revision's last fall was over
    marks: Mapped[JsonObject]
    counted: Mapped[str] = mapped_column(Text)
    times: Mapped[bytes]
    positions: Mapped[JsonList] = mapped_column(deferred=True)
    states: Mapped[bytes] = mapped_column(deferred=True)
