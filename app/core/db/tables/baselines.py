from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from sqlalchemy import ForeignKey, Text, exists, false
from sqlalchemy.orm import Mapped, column_property, mapped_column

from app.core.db.tables.base import Base, JsonList, JsonText, ProjectRecord
from app.core.db.tables.jobs import UNENDED, Job


class BaselineKind(StrEnum):
    RULES = auto()
    PREDICTIONS = auto()


class Baseline(ProjectRecord):
    """An unchanging rival to Jev. It has `rules`, or else uploaded predictions, which `census` sums up."""

    __tablename__ = "baselines"

    name: Mapped[str]
    rules: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    census: Mapped[dict[str, Any] | None] = mapped_column(JsonText)
    first_level: Mapped[int | None]  # as a dataset's
    warnings: Mapped[JsonList]
    author: Mapped[str]
    job_id: Mapped[int | None] = mapped_column()  # the one that stored its predictions
    # It holds the answers of whoever takes the escalated rows, so Jev is not expected to beat it.
    fallback: Mapped[bool] = mapped_column(default=False, server_default=false())
    retired_at: Mapped[datetime | None]
    # It is not there for anyone until that job has ended.
    storing: Mapped[bool] = column_property(exists().where(Job.id == job_id, Job.state.in_(UNENDED)))

    @property
    def kind(self) -> BaselineKind:
        return BaselineKind.RULES if self.census is None else BaselineKind.PREDICTIONS

    @property
    def question_ids(self) -> list[str]:
        return list(self.census["labels"] if self.census else self.rules or ())

    @property
    def rows(self) -> int | None:
        return self.census["rows"] if self.census else None


class Prediction(Base):
    """What the user's own code answered for a state, as JSON text."""

    __tablename__ = "predictions"

    baseline_id: Mapped[int] = mapped_column(ForeignKey("baselines.id", ondelete="CASCADE"), primary_key=True)
    state_hash: Mapped[str] = mapped_column(Text, primary_key=True)
    labels: Mapped[str] = mapped_column(Text)
