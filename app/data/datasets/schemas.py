"""What the API takes and gives for datasets."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, JsonValue

from app.core.db.tables.datasets import DatasetVersion, LabelSource
from app.core.kit.inputs import Body, Name, Note, Shown
from app.core.kit.lookup import Id
from app.data.datasets.rows import StoredRow
from app.data.datasets.summary import Balance, Labeling
from jevboard.formats.repeats import Repeats


class DatasetOut(BaseModel):
    """A dataset as of one version. `warnings` are about the file that made that version."""

    id: int
    name: str
    version: int
    rows: int
    erased_rows: int = Field(description="Those whose text has been erased, in any version.")
    warnings: list[str]
    question_set_id: int | None = Field(description="The questions that give this version's labels their meaning.")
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
            erased_rows=dataset.erased_rows,
            warnings=version.warnings,
            question_set_id=version.question_set_id,
            created_at=dataset.created_at,
            updated_at=version.created_at,
        )


class VersionOut(Shown):
    version: int = Field(validation_alias="number")
    rows: int
    change: str
    question_set_id: int | None
    warnings: list[str]
    author: str
    created_at: datetime


class RowOut(Shown):
    """`position` counts from 0 through the dataset; `line` is in the file that the row came from."""

    position: int
    line: int | None
    state: Any
    labels: dict[str, Any]
    sources: dict[str, LabelSource] = Field(description="Where each of the labels came from.")
    meta: dict[str, Any]

    @classmethod
    def of(cls, row: StoredRow, sources: dict[str, LabelSource]) -> Self:
        own = {name: getattr(row, name) for name in cls.model_fields.keys() - {"sources"}}
        return cls(**own, sources=sources)


class LongRow(BaseModel):
    position: int
    chars: int


class ConflictOut(BaseModel):
    question: str
    positions: list[int]


class SummaryOut(BaseModel):
    """`conflicts` lists the first 100, and `near_budget` the longest 1,000."""

    version: int
    rows: int
    unlabeled: int
    empty_states: int
    questions: list[Balance]
    meta_fields: list[str]
    repeated_rows: int
    conflicting_states: int
    conflicts: list[ConflictOut]
    near_budget: list[LongRow]

    @classmethod
    def of(cls, labeling: Labeling, repeats: Repeats) -> Self:
        census = labeling.census
        return cls(
            version=labeling.version.number,
            rows=census.rows,
            unlabeled=census.unlabeled,
            empty_states=census.empty_states,
            questions=labeling.balances,
            meta_fields=list(census.meta),
            repeated_rows=repeats.repeated_rows,
            conflicting_states=repeats.conflicting_states,
            conflicts=[ConflictOut(question=c.key, positions=[row - 1 for row in c.rows]) for c in repeats.conflicts],
            near_budget=[LongRow(position=number - 1, chars=chars) for chars, number in labeling.longest],
        )


class DraftOut(BaseModel):
    """A config to reword and post as a question set. `warnings` name the labels that got no question."""

    questions: dict[str, dict[str, Any]]
    warnings: list[str]


class ChosenQuestions(Body):
    question_set_id: Id


class NewCorrection(Body):
    """A `label` of null removes the label. It must fit the `question_set_id`, or else the dataset's own.

    With `add_option`, a label that a Choice lacks becomes one of its options, in a new question set.
    """

    position: Id
    question: Name
    label: JsonValue
    reason: Note = ""
    add_option: bool = False
    question_set_id: Id | None = None


class CorrectionOut(Shown):
    id: int
    version: int
    position: int
    question: str
    before: Any
    after: Any
    reason: str
    source: LabelSource | None = Field(description="Null where the label only followed a renamed option.")
    author: str
    created_at: datetime
