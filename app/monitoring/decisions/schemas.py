from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.errors import Refusal
from app.core.kit.inputs import Body, Name
from app.core.kit.lookup import Id
from app.projects.service import Slug
from jevboard.evals.applying import Reason

MOST_DECISIONS = 1000
MAX_BATCH_BYTES = 8 * 2**20
MAX_PART_BYTES = 2**20  # of a decision's answers, and of its meta
MOST_NAME_CHARS = 200
MOST_UNDER_ONE_ID = 1000
MOST_UNPUBLISHED_CHANNELS = 20
MOST_MODELS_A_DAY, OTHER_MODELS = 20, "(others)"

_Fraction = Annotated[float, Field(ge=0, le=1)]


class NewDecision(Body):
    """A decision, for the API's reference. Each is checked by itself, so that a bad one does not lose its batch."""

    id: str = Field(
        min_length=1,
        max_length=MOST_NAME_CHARS,
        description="Your own. Decisions may share one.",
    )
    answers: dict[str, Any] = Field(description="Jev's, as it gave them.")
    model: str | None = Field(None, description="The version that answered.")
    at: datetime | None = Field(None, description="UTC, if no zone, or a Unix time. The default is now.")
    revision: int | None = Field(None, description="The default is the one that the channel served at the time.")
    channel: Slug = PRODUCTION
    state: Any = None
    meta: dict[str, Any] | None = None
    acted: bool | None = Field(None, description="What the caller really did.")
    paused: bool | None = Field(None, description="Whether the caller's file was paused, as it may be after a resume.")
    labels: dict[str, Any] | None = Field(None, description="The right answers, if known. They become its outcome.")


class NewDecisions(Body):
    decisions: list[NewDecision] = Field(max_length=MOST_DECISIONS)
    dropped: int = Field(0, ge=0, description="How many decisions the sender has lost since it last said.")


class NewOutcome(Body):
    id: str
    labels: dict[str, Any]


class NewOutcomes(Body):
    outcomes: list[NewOutcome] = Field(max_length=MOST_DECISIONS)


class Refused(BaseModel):
    index: int
    message: str


class Taken(BaseModel):
    accepted: int = 0
    duplicates: int = 0
    problems: list[Refused] = []


class OutcomesTaken(BaseModel):
    accepted: int = 0
    unknown: list[str] = []
    problems: list[Refused] = []


class RefusedLine(BaseModel):
    line: int | None
    message: str


class LogTaken(BaseModel):
    """`problems` has the first few of the `refused` lines."""

    accepted: int = 0
    duplicates: int = 0
    refused: int = 0
    problems: list[RefusedLine] = []


class Days(BaseModel):
    """A range of UTC days, which may be open at either end."""

    model_config = ConfigDict(allow_inf_nan=False, validate_by_name=True)

    start: date | None = Field(None, alias="from", description="The first UTC day.")
    to: date | None = Field(None, description="The last UTC day.")

    @property
    def first_at(self) -> datetime | None:
        return datetime.combine(self.start, time.min, UTC) if self.start else None

    @property
    def last_at(self) -> datetime | None:
        return datetime.combine(self.to, time.max, UTC) if self.to else None

    def require_order(self) -> None:
        if self.start and self.to and self.start > self.to:
            raise Refusal("The first day is after the last.")


class DecisionFilter(Days):
    id: str | None = None
    channel: str | None = None
    revision: Id | None = Field(None, description="0 for none.")
    model: str | None = None
    act: bool | None = Field(None, description="Whether it was acted on: by `acted` if given, else by its revision.")
    reason: Reason | None = None
    question: str | None = Field(None, description="With `answer`.")
    answer: str | None = None
    min_confidence: _Fraction | None = None
    below_confidence: _Fraction | None = None
    disagreed: bool | None = Field(None, description="The caller did other than its revision says.")
    reworded: bool | None = None
    has_outcome: bool | None = None
    contradicted: bool | None = Field(None, description="Its outcome differs from an answer that decides the row.")
    slice: str | None = Field(None, description="A meta field, with `slice_value`.")
    slice_value: str | None = None
    text: str | None = Field(None, max_length=500, description="Words in the state or the meta.")
    count_all: bool | None = Field(None, description="With false, counting may stop early, which is faster.")


class DecisionOut(BaseModel):
    """`act`, `reason`, `confidence` and `predicted` are what the revision makes of it. `acted` is the caller's word."""

    id: str
    at: datetime
    channel: str
    revision: int | None
    model: str | None
    act: bool
    reason: Reason
    confidence: float | None
    acted: bool | None
    disagreement: str | None = Field(description="The likely cause, if `acted` is not what the revision says.")
    reworded: bool
    predicted: dict[str, str]
    answers: dict[str, Any]
    state: Any
    meta: dict[str, Any]
    outcome: dict[str, Any] | None
    contradicted: bool | None


class DecisionPage(BaseModel):
    items: list[DecisionOut]
    total: int
    more: bool = Field(description="Counting stopped at `total`, and more decisions pass the filters. See `count_all`.")


class SliceOut(BaseModel):
    name: str
    decisions: int
    acted: int


class SlicesOut(BaseModel):
    """Of the `decisions` that pass the filters. `fields` are the meta fields of the newest thousand."""

    decisions: int
    more: bool = Field(description="Only the newest `decisions` were counted, and more pass the filters.")
    fields: list[str]
    slices: list[SliceOut]


class NewCases(DecisionFilter):
    """The list's filters, and a name for the dataset."""

    model_config = ConfigDict(extra="forbid")

    name: Name = "Decisions"
