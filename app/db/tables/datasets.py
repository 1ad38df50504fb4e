"""Labeled rows. They are stored once, by upload; a version is a number of rows and the corrections so far."""

from typing import Any

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.tables.base import NEW_IDS, Base, JsonList, JsonObject, JsonText, ProjectRecord, Record


class Dataset(ProjectRecord):
    __tablename__ = "datasets"

    name: Mapped[str]
    version: Mapped[int]
    # Whether a Score's numeric labels count from 0 or from 1, where the uploader had to say.
    first_level: Mapped[int | None]


class DatasetVersion(Record):
    __tablename__ = "dataset_versions"
    __table_args__ = (UniqueConstraint("dataset_id", "number"), NEW_IDS)

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))
    number: Mapped[int]
    rows: Mapped[int]
    change: Mapped[str]
    census: Mapped[JsonObject] = mapped_column(deferred=True)
    warnings: Mapped[JsonList]
    author: Mapped[str]

    dataset: Mapped[Dataset] = relationship()


class Upload(ProjectRecord):
    """One file's rows. They belong to no dataset, and so are invisible, until all of them are stored."""

    __tablename__ = "uploads"

    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    filename: Mapped[str]
    start: Mapped[int] = mapped_column(default=0)  # the position in the dataset of its first row
    rows: Mapped[int] = mapped_column(default=0)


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


class Correction(ProjectRecord):
    """A changed label. `labels` are all of the row's from `version` on; `before` and `after` are the one's gold."""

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
    author: Mapped[str]
