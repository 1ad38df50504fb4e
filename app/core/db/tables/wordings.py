"""The search for a better wording: what was tried on which rows, and the rows that are kept out of it."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core.db.selection import Selection, SelectionText
from app.core.db.tables.base import JsonObject, ProjectRecord


class Seal(ProjectRecord):
    """The states of a dataset that `salt` puts in `share`, those added later too. It is in force until it is lifted."""

    __tablename__ = "seals"

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    share: Mapped[float]
    salt: Mapped[int] = mapped_column(BigInteger)
    author: Mapped[str]
    lifted_at: Mapped[datetime | None]


class Try(ProjectRecord):
    """A wording and a model that were asked of a dataset. It outlives its run, since what was seen stays seen.

    `seal_id` is the seal that was in force: an `opening` asked its rows alone, and any other try passed over them.
    """

    __tablename__ = "tries"

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    wording: Mapped[str]  # the SHA-256 of the questions, as they are stored
    model: Mapped[str]
    name: Mapped[str]
    seal_id: Mapped[int | None] = mapped_column(ForeignKey("seals.id", ondelete="CASCADE"))
    opening: Mapped[bool]
    picked: Mapped[Selection | None] = mapped_column(SelectionText)  # a trial's rows, chosen for their mistakes
    author: Mapped[str]


class Ranking(ProjectRecord):
    """The figures of a dataset's leaderboard, by run id, as the worker found them. They are derived, and save time."""

    __tablename__ = "rankings"

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    inputs: Mapped[str]  # once the dataset's are others, the worker ranks it again
    terms: Mapped[str]  # the figures serve only a request whose terms have this digest
    lines: Mapped[JsonObject]


class Trial(ProjectRecord):
    """One reworded question, asked by `run_id` of a few of the rows of `base_id`: a mix-up's, and some others."""

    __tablename__ = "trials"

    base_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    full_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    question: Mapped[str]
    # The two labels that were mixed up, as indexes into the question's golds.
    gold: Mapped[int]
    predicted: Mapped[int]
    author: Mapped[str]
