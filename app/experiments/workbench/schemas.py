from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from app.core.db.tables.runs import RunStatus
from app.core.kit.inputs import Body, Name, Note
from app.data.questions.diffs import PartDiff
from app.runs.asking.estimate import Estimate
from app.runs.asking.schemas import Cap, ConnectionName

USUAL_OTHERS = 100
GroupName = Literal["confused", "neighbours", "others"]


class NewTrial(Body):
    question: str
    gold: str = Field(description="The label of the rows that were mixed up.")
    predicted: str = Field(description="What they were answered as.")
    instructions: Any = Field(None, description="The question's new instructions. Left out, they stay.")
    descriptions: dict[str, Any] = Field({}, description="New descriptions by option, or as yes and no for a Noul.")
    others: int = Field(USUAL_OTHERS, ge=2, le=1000, description="How many other rows to ask, to see what breaks.")
    connection: ConnectionName | None = Field(None, description="That of the run that is reworded, by default.")


class FullRun(Body):
    name: Name | None = Field(None, description="Of the new question set.")
    note: Note = ""
    max_cost: Cap | None = Field(None, description="The spending cap of the run that was reworded, by default.")


@dataclass(frozen=True)
class MixUp:
    question: str
    gold: str
    predicted: str
    rows: int


@dataclass(frozen=True)
class BenchRow:
    """`after` and `confidence_after` are a trial's answer."""

    position: int
    state: Any
    gold: str
    predicted: str
    confidence: float
    after: str | None = None
    confidence_after: float | None = None


@dataclass(frozen=True)
class BenchOut:
    """`rows` are up to 100 of the `confused`, the most confident first. A trial asks `trial_rows`, for about `cost`."""

    question: str
    gold: str
    predicted: str
    instructions: Any
    descriptions: dict[str, Any]
    confused: int
    rows: list[BenchRow]
    trial_rows: int
    cost: float


@dataclass(frozen=True)
class Group:
    """`tried` of the run's `rows` of one kind: the two labels mixed up either way, their other rows, and the rest."""

    name: GroupName
    rows: int
    tried: int
    fixed: int
    broken: int


@dataclass(frozen=True)
class TrialResult:
    """`net` scales each group's fixes less breaks up to all of its rows. It is a rough guide, and no verdict."""

    groups: list[Group]
    net: int
    unanswered: int
    fixed: list[BenchRow]
    broken: list[BenchRow]
    still_wrong: list[BenchRow]
    warnings: list[str]


@dataclass(frozen=True)
class TrialOut:
    """`run_id` asks the trial's rows. Once it is done there is a `result`, and an `estimate` of running it all."""

    id: int
    base_id: int
    run_id: int
    full_run_id: int | None
    question: str
    gold: str
    predicted: str
    status: RunStatus
    connection: str
    rows: int
    calls: int
    cost: float
    diff: list[PartDiff]
    author: str
    created_at: datetime
    result: TrialResult | None = None
    estimate: Estimate | None = None
