"""Column types and conventions that every table shares."""

import json
import re
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from sqlalchemy import BigInteger, DateTime, Dialect, ForeignKey, Integer, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from jevboard.formats.hashes import to_json

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def now() -> datetime:
    return datetime.now(UTC)


def storable(text: str) -> str:
    """Put U+FFFD for NUL, which Postgres refuses, and for half a surrogate pair, which both databases refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


class Words(TypeDecorator[str]):
    """Names and notes, made `storable`."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class OneOf(TypeDecorator[StrEnum]):
    """A status or a kind, stored as its text: `status: Mapped[RunStatus] = mapped_column(OneOf(RunStatus))`."""

    impl = Text
    cache_ok = True

    def __init__(self, choices: type[StrEnum]) -> None:
        super().__init__()
        self.choices = choices

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and self.choices(value).value

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.choices(value)


class JsonText(TypeDecorator[Any]):
    """ASCII-escaped JSON in a text column: JSONB would reorder keys and refuse NUL. Assign anew to change it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(TypeDecorator[datetime]):
    """An aware time, stored as UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


# SQLite numbers only a primary key of exactly this type by itself, and it holds 64 bits there.
BigId = BigInteger().with_variant(Integer(), "sqlite")

JsonObject = Annotated[dict[str, Any], mapped_column(JsonText)]
JsonList = Annotated[list[Any], mapped_column(JsonText)]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Words, datetime: Moment}  # noqa: RUF012


# Without this, SQLite gives a deleted record's id to the next one, and old links would lead to it.
NEW_IDS = {"sqlite_autoincrement": True}


class Record(Base):
    """Something with an id. A table that adds constraints ends its `__table_args__` with NEW_IDS."""

    __abstract__ = True
    __table_args__: Any = NEW_IDS

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-3)
    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=-1)


class ProjectRecord(Record):
    """Something that belongs to a project, and goes with it."""

    __abstract__ = True

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), index=True, sort_order=-2)
