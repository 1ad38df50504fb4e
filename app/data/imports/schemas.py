"""What the API takes and gives for imports, merges and renames."""

from typing import Annotated, Any, Self

from fastapi import Depends, Form, UploadFile
from pydantic import BaseModel, Field

from app.core.db.tables.projects import Project
from app.core.kit.inputs import Body, Name, Shown
from app.core.kit.lookup import Db, Id
from app.data.imports.staging import plain_filename
from app.data.questions.service import chosen_question_set
from jevboard.errors import Problem
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.preview import PREVIEW_ROWS, preview
from jevboard.formats.tags import TagColumn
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
        self.file, self._filename = file.file, plain_filename(file.filename)
        self._session, self._question_set_id, self._mapping = session, question_set_id, mapping

    def reading(self, project: Project) -> dict[str, Any]:
        """Check the fields, and give them as those of a `ReadingOrder`."""
        chosen_question_set(self._session, project, self._question_set_id)
        mapping = parse_mapping(self._mapping)
        return {"filename": self._filename, "mapping": mapping, "question_set_id": self._question_set_id}

    def opened(self, project: Project) -> DataFile:
        chosen = chosen_question_set(self._session, project, self._question_set_id)
        return DataFile(self.file, chosen.questions if chosen else None, parse_mapping(self._mapping), self._filename)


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
    the mapping's `values`. They and the counts in `warnings` are from the first 20,000 rows. `tags` are the columns
    that list tags, each with the labels that it gives.
    """

    format: str
    sheets: list[str]
    sheet: str | None
    encoding: str | None
    separator: str | None
    header: int | None
    records: list[str]
    columns: list[str]
    cells: list[list[str]]
    rows: list[PreviewRow]
    mapping: dict[str, Any]
    asks: list[str]
    problems: list[Problem]
    warnings: list[str]
    tags: list[TagColumn]
    values: list[OddValue]

    @classmethod
    def of(cls, data: DataFile) -> Self:
        own = {
            "header": data.layout.header_line,
            "records": list(data.layout.places),
            "columns": data.columns.names,
            "cells": [cells for _, cells in data.columns.sample[:PREVIEW_ROWS]],
            "mapping": data.mapping().model_dump(),
            "asks": data.asks,
            "tags": data.tags.columns,
        }
        return cls.model_validate(vars(data.layout) | vars(preview(data)) | own)


class ChangeOut(BaseModel):
    position: int
    question: str
    before: Any
    after: Any


class MergeOut(BaseModel):
    """`matched` and `unmatched` divide the file's rows, and `changed` counts the dataset's.

    Of their labels, `added` are where there was none, and `replaced` where there was another. `changes` are the first
    20 of those, less any in sealed rows, and `unmatched_lines` the first 100. `version` is the dataset's latest, which
    is new only if something changed and this was no dry run.
    """

    dataset_id: int
    version: int
    matched: int = 0
    unmatched: int = 0
    changed: int = 0
    added: int = 0
    replaced: int = 0
    changes: list[ChangeOut] = []
    unmatched_lines: list[int] = []
    by_record: bool = Field(False, description="`unmatched_lines` number records, as in Parquet or one-line JSON.")
    warnings: list[str] = []
    dry_run: bool = False


class Renaming(Body):
    question_set_id: Id
    question: str
    options: dict[str, Name] = Field({}, description="Old name to new. Options that end with one name are merged.")
    name: Name | None = Field(None, description="Of the new question set.")
    version: Id | None = Field(None, description="Refuse unless this is still the dataset's latest version.")
    force: bool = Field(False, description="Go ahead though a monitor checks this dataset with the old options.")


class Renamed(BaseModel):
    """`changed` counts the rows whose label followed."""

    question_set_id: int
    version: int
    changed: int
