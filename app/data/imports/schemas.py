"""What the API takes and gives for files of labeled rows."""

from typing import Annotated, Any

from fastapi import Depends, Form, UploadFile
from pydantic import BeforeValidator

from app.core.db.tables.projects import Project
from app.core.kit.inputs import Shown
from app.core.kit.lookup import Db, Id
from app.data.imports.service import Incoming, plain_filename
from app.data.questions.service import chosen_question_set
from jevboard.errors import Problem
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.values import OddValue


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


AddOptions = Annotated[bool, Form(description="Add the labels that a Choice lacks to its options, in a new set.")]
SentFile = Annotated[FileFields, Depends()]


class PreviewRow(Shown):
    line: int | None
    state: Any
    labels: dict[str, Any]
    meta: dict[str, Any]


class PreviewOut(Shown):
    """`mapping` is the one in force. `asks` must be answered in it before there are `rows`, which are the first ten.

    `records` are the places where a JSON document's rows may be. `values` are the label cells that fit no option, for
    the mapping's `values`. They and the counts in `warnings` are from the first 20,000 rows.
    """

    format: str
    sheets: list[str]
    sheet: str | None
    encoding: str | None
    separator: str | None
    header: int | None
    records: Annotated[list[str], BeforeValidator(list)]
    columns: list[str]
    cells: Annotated[list[list[str]], BeforeValidator(lambda rows: [cells for _, cells in rows])]
    rows: list[PreviewRow]
    mapping: Annotated[dict[str, Any], BeforeValidator(lambda mapping: mapping.model_dump())]
    asks: list[str]
    problems: list[Problem]
    warnings: list[str]
    values: list[OddValue]
