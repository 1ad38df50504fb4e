from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query
from pydantic import BaseModel

from app.core.kit.lookup import Id
from app.data.questions.diffs import PartDiff
from jevboard.evals.compare import QuestionComparison
from jevboard.evals.samples import WRONG


@dataclass(frozen=True)
class Terms:
    a: Annotated[Id, Query(description="The run to compare against.")]
    b: Annotated[Id, Query(description="The candidate.")]
    tolerance: Annotated[int, Query(ge=0, lt=WRONG, description="Levels by which a Score may be off.")] = 0
    target: Annotated[float, Query(gt=0, le=1, description="The accuracy at which coverage is compared.")] = 0.95
    gate: Annotated[
        float | None, Query(ge=0, le=1, description="The gate that rows may cross; a's at the target by default.")
    ] = None


QueryTerms = Annotated[Terms, Depends()]


@dataclass(frozen=True)
class Given:
    """One run's answer on a row. `confidence` is the one that gates compare."""

    position: int
    gold: str | None
    predicted: str | None
    confidence: float
    correct: bool


@dataclass(frozen=True)
class PairedRow:
    """An unpaired row has one side only. `state` is None where no run that has the row has its text."""

    state: Any
    a: Given | None
    b: Given | None


class ComparedRun(BaseModel):
    id: int
    name: str
    project: str
    status: str
    model: str
    answered_by: list[str]


class ComparisonOut(BaseModel):
    """`repeat` says that wording and model are the same. `wording` has the word diff of each reworded question."""

    a: ComparedRun
    b: ComparedRun
    tolerance: int
    repeat: bool
    questions: dict[str, QuestionComparison]
    wording: dict[str, list[PartDiff]]
    warnings: list[str]
