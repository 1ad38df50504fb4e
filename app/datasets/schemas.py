"""What the API takes and gives for datasets."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import Depends, Form, UploadFile
from pydantic import BaseModel

from app.datasets.service import Incoming, plain_filename
from app.db.tables.datasets import DatasetVersion
from app.db.tables.projects import Project
from app.kit.lookup import Db, Id
from app.questions.service import chosen_question_set
from jevboard.formats.mapping import parse_mapping


class FileFields:
    """The multipart fields that come with any file of rows."""

    def __init__(
        self,
        session: Db,
        file: UploadFile,
        question_set_id: Annotated[Id | None, Form(description="Labels are checked against these questions.")] = None,
        mapping: Annotated[str | None, Form(description="JSON that says how to read the file.")] = None,
    ) -> None:
        self._session, self._file, self._question_set_id, self._mapping = session, file, question_set_id, mapping

    def within(self, project: Project) -> Incoming:
        question_set = chosen_question_set(self._session, project, self._question_set_id)
        return Incoming(
            self._file.file, plain_filename(self._file.filename), question_set, parse_mapping(self._mapping)
        )


SentFile = Annotated[FileFields, Depends()]


class DatasetOut(BaseModel):
    """A dataset as of one version. `warnings` are about the file that made that version."""

    id: int
    name: str
    version: int
    rows: int
    warnings: list[str]
    question_set_id: int | None
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, version: DatasetVersion) -> Self:
        dataset = version.dataset
        return cls(
            id=dataset.id,
            name=dataset.name,
            version=version.number,
            rows=version.rows,
            warnings=version.warnings,
            question_set_id=dataset.question_set_id,
            created_at=dataset.created_at,
            updated_at=version.created_at,
        )
