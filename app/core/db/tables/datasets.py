"""Labeled rows. They are stored once, by upload; a version is the uploads, corrections and removals so far.

A row keeps its position for good, so a removed one leaves a hole, and whatever refers to a row goes on doing so.
"""

from collections import Counter
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Index, Text, UniqueConstraint, false, select
from sqlalchemy.orm import Mapped, mapped_column, object_session, relationship

from app.core.db.tables.base import NEW_IDS, Base, JsonList, JsonObject, JsonText, OneOf, ProjectRecord, Record, now
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import QuestionSet
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.spelling import fold

ERASED = "[text erased]"  # stands for the state of an erased row, and for any other words that were erased


def over_a_tenth(unfair: int, whole: int) -> bool:
    """Tell whether so many of a sample's items were skipped, or labeled unfairly, that it certifies nothing."""
    return unfair * 10 > whole


class LabelSource(StrEnum):
    FILE = "file"
    BLIND_QUEUE = "blind_queue"
    SIGHTED_QUEUE = "sighted_queue"  # its labelers saw Jev's answer
    OUTCOME = "outcome"
    CORRECTION = "correction"


class Dataset(ProjectRecord):
    __tablename__ = "datasets"

    name: Mapped[str]
    version: Mapped[int]
    # These two are the latest version's. A change sets them here, and the version that it makes takes them over.
    first_level: Mapped[int | None]
    question_set_id: Mapped[int | None] = mapped_column(ForeignKey("question_sets.id", ondelete="SET NULL"))
    # How its files have been read, as an `EarlierMapping`. None until it has had a file.
    earlier_mapping: Mapped[dict[str, Any] | None] = mapped_column("precedent", JsonText, deferred=True)
    # For each Choice, the options that were added for its rows. Questions that lack one read it as NONE_OF_THESE.
    added_options: Mapped[JsonObject] = mapped_column(default=dict, server_default="{}")
    # For each batch of labels that was no blind, uniform sample: its version, the reasons, and its labels by question.
    # Those are None where the rows themselves were picked, which no way of labeling them can make up for.
    caveats: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    # Audits filled it, and labeled only the rows that the live gate acted on. Its other rows count towards coverage.
    acted_only: Mapped[bool] = mapped_column(default=False, server_default=false())
    # The positions of its erased rows, as ascending [start, stop] pairs, and how often that has changed.
    erased: Mapped[JsonList] = mapped_column(default=list, server_default="[]")
    text_revision: Mapped[int] = mapped_column(default=0, server_default="0")

    @property
    def picked(self) -> list[str]:
        """Say why its rows are no random sample, if that is known."""
        return [reason for _, reasons, counts in self.caveats if counts is None for reason in reasons]

    @property
    def erased_rows(self) -> int:
        return sum(stop - start for start, stop in self.erased)


class DatasetVersion(Record):
    __tablename__ = "dataset_versions"
    __table_args__ = (UniqueConstraint("dataset_id", "number"), NEW_IDS)

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))
    number: Mapped[int]
    rows: Mapped[int]
    removals: Mapped[int] = mapped_column(default=0, server_default="0")  # up to and including this version
    removed: Mapped[int | None]  # the position of the row that this version removed
    change: Mapped[str]
    # One that adds no rows keeps only what differs from the whole census of the version that `since` numbers.
    stored_census: Mapped[JsonObject] = mapped_column("census", deferred=True)
    repeats: Mapped[dict[str, Any] | None] = mapped_column(JsonText, deferred=True)  # counted when first asked for
    warnings: Mapped[JsonList]
    author: Mapped[str]
    # The questions that give its labels their meaning. With none, the labels are as they were typed.
    question_set_id: Mapped[int | None] = mapped_column(ForeignKey("question_sets.id", ondelete="SET NULL"), index=True)
    # Whether a Score's numeric labels count from 0 or from 1, where the uploader had to say.
    first_level: Mapped[int | None]
    # The options that this version renamed: by question id, each old name with its new one.
    renamed: Mapped[dict[str, dict[str, str]] | None] = mapped_column(JsonText)

    dataset: Mapped[Dataset] = relationship()
    question_set: Mapped[QuestionSet | None] = relationship()

    @property
    def questions(self) -> Questions:
        """The first use must be in a session."""
        return self.question_set.questions if self.question_set else {}

    @property
    def caveats(self) -> list[str]:
        """Say why its labels certify nothing, which is so if over a tenth of a question's were no fair sample."""
        batches = [(why, counts) for since, why, counts in self.dataset.caveats if counts and since <= self.number]
        unfair, labeled = Counter[str](), Counter[str]()
        for _, counts in batches:
            unfair.update({fold(qid): labels for qid, labels in counts.items()})
        for key, tally in Census.from_json(self.census).labels.items() if batches else ():
            labeled[fold(key)] += tally.total
        spoiled = {qid for qid in labeled if over_a_tenth(unfair[qid], labeled[qid])}
        to_blame = (reasons for reasons, counts in batches if spoiled.intersection(map(fold, counts)))
        return list(dict.fromkeys(chain(self.dataset.picked, *to_blame)))

    @property
    def stop(self) -> int:
        """The position that the next row to be added would get."""
        return self.rows + self.removals

    @cached_property
    def holes(self) -> list[int]:
        """The positions of the removed rows, in order. The first use must be in a session."""
        if not self.removals:
            return []
        session = object_session(self)
        assert session
        so_far = DatasetVersion.dataset_id == self.dataset_id, DatasetVersion.number <= self.number
        removed = session.scalars(select(DatasetVersion.removed).where(*so_far, DatasetVersion.removed.is_not(None)))
        return sorted(position for position in removed if position is not None)

    def holes_in(self, span: range) -> list[int]:
        return [position for position in self.holes if position in span]

    def textless_in(self, span: range) -> list[int]:
        """List the rows that cannot be asked or labeled: the removed ones, and the erased."""
        erased = (range(max(start, span.start), min(stop, span.stop)) for start, stop in self.dataset.erased)
        return sorted(set(self.holes_in(span)).union(*erased))

    @cached_property
    def census(self) -> dict[str, Any]:
        """As `Census.to_json` gave it. The first use must be in a session."""
        stored = self.stored_census
        if "since" not in stored:
            return stored
        session = object_session(self)
        assert session
        earlier = DatasetVersion.dataset_id == self.dataset_id, DatasetVersion.number == stored["since"]
        whole: dict[str, Any] = session.scalars(select(DatasetVersion.stored_census).where(*earlier)).one()
        census = whole | {name: value for name, value in stored.items() if name != "since"}
        for part in ("labels", "meta"):
            census[part] = {key: counts for key, counts in (whole[part] | stored.get(part, {})).items() if counts}
        holes = set(self.holes)
        return census | {"longest": [[chars, number] for chars, number in whole["longest"] if number - 1 not in holes]}


class Upload(ProjectRecord):
    """One file's rows. They belong to no dataset, and so are invisible, until all of them are stored."""

    __tablename__ = "uploads"

    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    filename: Mapped[str]
    start: Mapped[int] = mapped_column(default=0)  # the position in the dataset of its first row
    rows: Mapped[int] = mapped_column(default=0)
    # Where its rows are copies of decisions, each row's position with the day of its decision, which retention goes by.
    decided: Mapped[list[Any] | None] = mapped_column(JsonText, deferred=True)


class StagedFile(ProjectRecord):
    """A file kept in the data folder under `key` until it is stored. `dataset_id` is the one that it would change."""

    __tablename__ = "staged_files"

    # The kind of job that is to store it.
    purpose: Mapped[JobKind] = mapped_column(OneOf(JobKind), server_default=JobKind.DATASET_IMPORT.value)
    key: Mapped[str]
    filename: Mapped[str]
    size: Mapped[int] = mapped_column(BigInteger)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))
    touched_at: Mapped[datetime] = mapped_column(default=now)


class Row(Base):
    """`state`, `labels` and `meta` are JSON text. `state_hash` is the pairing hash."""

    __tablename__ = "dataset_rows"

    upload_id: Mapped[int] = mapped_column(ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)  # within the upload, from 0
    line: Mapped[int | None]
    state_hash: Mapped[str] = mapped_column(Text)
    chars: Mapped[int]
    labels: Mapped[str] = mapped_column(Text)
    meta: Mapped[str] = mapped_column(Text)
    state: Mapped[str] = mapped_column(Text)
    source: Mapped[LabelSource | None] = mapped_column(OneOf(LabelSource))  # of `labels`; None for a file


class Correction(ProjectRecord):
    """A changed label. `labels` are all of the row's from `version` on; `after` is the one's new gold.

    `before` is as it was stored, which is as typed if the rows came without questions.
    """

    __tablename__ = "corrections"
    __table_args__ = (Index(None, "dataset_id", "position"), NEW_IDS)

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))
    version: Mapped[int]
    position: Mapped[int]
    question: Mapped[str]
    before: Mapped[Any | None] = mapped_column(JsonText)
    after: Mapped[Any | None] = mapped_column(JsonText)
    labels: Mapped[JsonObject]
    reason: Mapped[str]
    # None where the label only followed a renamed option, and so keeps the source that it had.
    source: Mapped[LabelSource | None] = mapped_column(OneOf(LabelSource))
    author: Mapped[str]
