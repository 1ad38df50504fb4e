from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.core.db.tables.base import JsonObject, JsonText, OneOf, ProjectRecord, Record, now
from app.core.db.tables.thresholds import Pause


class OutcomeKind(StrEnum):
    """How a project's service comes by the outcomes that it sends."""

    REPORTED = "reported"  # for what somebody noticed, and with Jev's answer in view
    INDEPENDENT = "independent"  # for every row, and without seeing Jev's answer


class Project(Record):
    __tablename__ = "projects"

    slug: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    hidden: Mapped[bool] = mapped_column(default=False, server_default=false())  # while a job deletes it
    # Set in a sample project alone: the version behind the demo model's alias there.
    demo_version: Mapped[str | None]

    # The goal that new gates start from. With none, that is the goal of the revision in production.
    goal: Mapped[dict[str, Any] | None] = mapped_column(JsonText)

    retention_days: Mapped[int] = mapped_column(default=90, server_default="90")  # of decisions
    pruned_to: Mapped[datetime | None]  # the time of the newest decision that retention has removed
    outcomes: Mapped[OutcomeKind] = mapped_column(
        OneOf(OutcomeKind), default=OutcomeKind.REPORTED, server_default="reported"
    )
    auto_pause: Mapped[bool] = mapped_column(default=False, server_default=false())  # a failing channel pauses itself
    # What one escalation and one wrong answer cost the team, for its reports.
    escalation_minutes: Mapped[float | None]
    escalation_cost: Mapped[float | None]
    wrong_cost: Mapped[float | None]

    # For how long decisions keep their state, and unless `keep_meta` their meta. None is as long as they are kept.
    text_days: Mapped[int | None]
    keep_meta: Mapped[bool] = mapped_column(default=False, server_default=false())
    text_pruned_at: Mapped[datetime | None]

    standing_pauses: Mapped[list[Pause]] = relationship(
        primaryjoin="(Pause.project_id == Project.id) & Pause.resumed_at.is_(None)", order_by=Pause.id, viewonly=True
    )

    @property
    def text_kept_from(self) -> datetime | None:
        """The time before which decisions have no text. With 0 days it is far ahead, as a sender's clock may be."""
        if self.text_days is None:
            return None
        return now() - timedelta(days=self.text_days) if self.text_days else now() + timedelta(days=365)


class QuestionSet(ProjectRecord):
    """One wording of the questions, exactly as they are sent to Jev. Only its name and note ever change."""

    __tablename__ = "question_sets"

    name: Mapped[str]
    note: Mapped[str] = mapped_column(default="", server_default="")
    model: Mapped[str | None]
    questions: Mapped[JsonObject]
    as_typed: Mapped[str | None]  # the YAML that it was read from, comments and all
    author: Mapped[str]
