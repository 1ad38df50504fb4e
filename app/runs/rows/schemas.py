from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field

from app.core.db.tables.runs import MissKind
from app.core.kit.inputs import Body, Note
from app.core.kit.lookup import LARGEST_ID, Id
from app.runs.reports.schemas import Bins
from jevboard.evals.calibration import Basis

Position = Annotated[int, Path(ge=0, le=LARGEST_ID, description="The row's place in its dataset, from 0.")]
_Fraction = Annotated[float, Field(ge=0, le=1)]


class Outcome(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    UNANSWERED = "unanswered"
    UNLABELED = "unlabeled"  # answered, with no label to hold the answer against


class RowFilter(BaseModel):
    """With no `question`, a row is wrong if any answer is, and as confident as its least confident one."""

    model_config = ConfigDict(allow_inf_nan=False)

    question: str | None = Field(None, description="A question id, or `_row` for the composite.")
    outcome: Literal["right", "wrong", "unanswered", "scored", "unlabeled", "answered"] | None = Field(
        None, description="`scored` is right or wrong. `answered` adds `unlabeled`: answered, and without a label."
    )
    case: Literal["right", "wrong"] | None = Field(None, description="The whole row, with no partial credit.")
    min_confidence: _Fraction | None = None
    max_confidence: _Fraction | None = None
    min_yes: _Fraction | None = Field(None, description="The least P(yes) of a Noul.")
    gold: str | None = None
    predicted: str | None = None
    without: str | None = Field(None, description='Leave out rows with these answers, as in `{"team": ["fraud"]}`.')
    slice: str | None = Field(None, description="`length` or `meta.<field>`, with `slice_value`.")
    slice_value: str | None = Field(None, description="As the report names it: also `(no value)` and `(empty)`.")
    text: str | None = Field(None, description="Words in the state or the meta, in any letter case.")
    bin: int | None = Field(None, ge=0, lt=1000, description="A reliability bin, from 0, of `bins` on `basis`.")
    bins: Bins = 10
    basis: Basis = "confidence"
    tolerance: int = Field(0, ge=0, le=100, description="A Score this many levels off counts as right.")
    near_budget: bool = False
    relabeled: bool = Field(False, description="Rows with a label that was changed to agree with the model.")
    order: Literal["misses", "position"] = Field("misses", description="The most confident misses first, or as filed.")


class RowQuery(RowFilter):
    baseline_id: Id | None = Field(None, description="Whose answers to show; by default the newest that fits.")


class MissReading(Body):
    question: str
    kind: MissKind | None
    note: Note = ""


@dataclass  # not frozen, which is several times slower to make, since an export makes millions
class AnswerView:
    """`gold`, `predicted` and `baseline` are label names. `answer` is raw; `confidence` is the one that gates read."""

    gold: str | None
    predicted: str | None
    outcome: Outcome
    confidence: float | None
    probabilities: dict[str, float]
    answer: Any
    error: str | None
    baseline: str | None
    miss: MissKind | None
    note: str | None


@dataclass
class RowView:
    """`state` is null in an imported run. Tokens and seconds are summed over the calls that answered the row."""

    position: int
    state: Any
    state_hash: str
    meta: dict[str, Any]
    questions: dict[str, AnswerView]
    input_tokens: int | None
    seconds: float | None
    answered_by: list[str]
    request_ids: list[str]
