import json
import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Self

from pydantic import Field, model_validator

from app.core.db.tables.baselines import BaselineKind
from app.core.kit.inputs import Body, Name, Shown
from app.core.kit.lookup import Id
from app.data.imports.schemas import PreviewOut
from app.experiments.baselines.screening import Screening
from jevboard.evals.baselines import Rules
from jevboard.evals.house_rule import Ruling, Verdict
from jevboard.evals.intervals import Share
from jevboard.formats.json_values import flaw
from jevboard.formats.limits import MAX_COLUMNS
from jevboard.formats.problems import quoted

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


class NewBaseline(Rules):
    """With a `question_set_id`, an answer that those questions do not have is refused; without, it is warned of."""

    name: Name = "keywords"
    question_set_id: Id | None = None

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        if len(self.questions) > MAX_COLUMNS:
            raise ValueError(f"a baseline answers at most {MAX_COLUMNS:,} questions")
        for qid, own in self.questions.items():
            if not own.answers():
                raise ValueError(f"the rules for {quoted(qid)} give no answer")
            if found := flaw([own.answers(), [rule.when for rule in own.rules]]):
                raise ValueError(f"an answer for {quoted(qid)} {found}")
            if _HALF_A_CHARACTER.search(json.dumps([qid, own.model_dump()], ensure_ascii=False)):
                raise ValueError(f"the rules for {quoted(qid)} hold a broken character, such as half an emoji")
        return self

    def written(self) -> dict[str, Any]:
        """Give the rules by question id, without the parts that were left out."""
        return {qid: own.model_dump(exclude_defaults=True) for qid, own in self.questions.items()}


class Trial(NewBaseline):
    dataset_id: Id


@dataclass(frozen=True)
class TriedRow:
    """`labels` and `answers` are label names by question id. `correct` is None for a row with no label."""

    position: int
    state: Any
    labels: dict[str, str]
    answers: dict[str, str]
    correct: bool | None


@dataclass(frozen=True)
class RulesTried:
    """Shares are of the first `rows_tried` rows: `cases` with every labeled question right, and each one alone."""

    rows_tried: int
    cases: Share
    questions: dict[str, Share]
    rows: list[TriedRow]
    warnings: list[str]


@dataclass(frozen=True)
class FileTrial:
    """There is no `screening` while the file has `asks`, or the project has no questions."""

    file: PreviewOut
    screening: Screening | None


class BaselineOut(Shown):
    """`questions` holds the rules, where it has any, and `rows` is the size of an uploaded file."""

    id: int
    name: str
    kind: BaselineKind
    question_ids: list[str]
    questions: dict[str, Any] | None = Field(validation_alias="rules")
    rows: int | None
    warnings: list[str]
    author: str
    created_at: datetime
    retired_at: datetime | None
    fallback: bool


class BaselineChanges(Body):
    retired: bool = Field(description="A retired baseline judges a run only where it is named.")


class Mark(StrEnum):
    RIGHT = auto()
    WRONG = auto()


@dataclass(frozen=True)
class CaseFilter:
    """Cases by which side got them right: on the whole row, or on one `question`."""

    jev: Mark | None = None
    baseline: Mark | None = None
    question: str | None = None


@dataclass(frozen=True)
class BeforeRelabels:
    """The same contest without the `relabels` labels that were changed to agree with the model."""

    relabels: int
    jev_correct: int
    baseline_correct: int
    verdict: Ruling


@dataclass(frozen=True)
class VerdictOut(Verdict):
    """Only `pass` passes. `p_value` is McNemar's, on `jev_only` against `baseline_only`."""

    baseline_id: int | None
    baseline: str
    written_after_run: bool
    before_relabels: BeforeRelabels | None
    warnings: list[str]


@dataclass(frozen=True)
class CaseAnswer:
    """Label names. None is no answer, which is wrong."""

    gold: str
    jev: str | None
    baseline: str | None


@dataclass(frozen=True)
class Case:
    position: int
    state: Any
    jev_correct: bool
    baseline_correct: bool
    answers: dict[str, CaseAnswer]
