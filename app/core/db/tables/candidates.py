"""Other wordings, models, connections and gates, tried on production's own rows before they serve any."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core.db.selection import Selection, SelectionText
from app.core.db.tables.base import JsonObject, ProjectRecord


class Candidate(ProjectRecord):
    """A rival to the `revision` that a channel served, on decisions that were made from `first_at` to `last_at`.

    It outlives its runs, since the candidates that follow it on the same rows must count it.
    """

    __tablename__ = "candidates"

    channel: Mapped[str]
    revision: Mapped[int]
    name: Mapped[str]
    author: Mapped[str]
    coverage: Mapped[float]
    first_at: Mapped[datetime]
    last_at: Mapped[datetime]
    missing: Mapped[int]  # rows that were drawn and have no text
    left_out: Mapped[int]  # rows that are sealed, or that the wording may have been written from
    added_options: Mapped[JsonObject]  # by question, the options that its rows' labels were chosen without
    # The logged answers on the sample that it drew, where it had no audits to go by.
    drawn_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    # The live revision's answers on its rows, where there are any, and its own. Loosening a gate asks nothing anew.
    live_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    asked_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))

    # These are set once its answers are in. `reach` and `number` are as in a Run.
    reach: Mapped[Selection | None] = mapped_column(SelectionText)
    number: Mapped[int | None]
    labels_asked: Mapped[int | None]
    queue_id: Mapped[int | None] = mapped_column(ForeignKey("labeling_queues.id", ondelete="SET NULL"), index=True)

    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))  # to publish from
    error: Mapped[str | None]
