"""What the API takes and gives for candidates."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.projects.service import Slug
from app.runs.asking.schemas import Cap, ConnectionName, ModelChoice, RunOut
from app.runs.queues.schemas import MOST_ITEMS
from jevboard.evals.candidates import Handling
from jevboard.evals.usage import Latency


class NewCandidate(Body):
    """Whatever is left out stays as the channel has it. With nothing changed, the live gate is loosened."""

    question_set_id: Id | None = None
    trial_id: Id | None = Field(None, description="A workbench trial, whose wording is taken in place of a set.")
    model: ModelChoice | None = None
    connection: ConnectionName | None = None
    channel: Slug = PRODUCTION
    coverage: float | None = Field(
        None, gt=0, le=1, description="The share that its loosest gate covers: the live gate's plus 0.05 by default."
    )
    max_cost: Cap | None = None
    size: int | None = Field(None, ge=1, le=MOST_ITEMS, description="Draw this many decisions, and use no audit.")


class CandidateEstimate(BaseModel):
    """`calls` and `cost` are an upper estimate, since cached answers are reused."""

    name: str
    revision: int
    model: str
    connection: str
    rows: int
    own_sample: bool = Field(description="Its rows would be drawn from the decisions, and have no labels yet.")
    labeled: int
    calls: int
    cost: float
    seconds: float
    live_coverage: float
    coverage: float
    labels_needed: int | None = Field(description="Known beforehand only where the live gate is loosened.")
    room_to_spare: bool = Field(description="The audits suggest that the looser gate would be certified.")
    warnings: list[str]


class CandidateStatus(StrEnum):
    RUNNING = "running"
    NEEDS_LABELS = "needs labels"
    READY = "ready"
    FAILED = "failed"


class Verdict(StrEnum):
    """How a candidate's certified gate stands beside the live one. Within a point of coverage is the same."""

    MORE = "handles more"
    SAME = "handles the same"
    LESS = "handles less"
    NOT_CERTIFIED = "not certified"


class Side(BaseModel):
    """The live revision or the candidate. `gate` is null where it has no gate, or no answers on these rows."""

    run_id: int | None
    model: str
    connection: str
    gate: Handling | None
    cost_per_1000: float | None = Field(description="Dollars for a thousand decisions.")
    latency: Latency | None


class QuestionChanges(BaseModel):
    paired: int
    fixed: int
    broken: int
    p_value: float


class Monthly(BaseModel):
    """The candidate's figures less the live gate's, for 30 days of `decisions` at the last week's rate."""

    decisions: int
    handled: int
    wrong: int | None
    model_cost: float | None
    saved: float | None = Field(description="Dollars in all, where the project says what an escalation costs.")


class Comparison(BaseModel):
    """`fixed` and `broken` add up the questions'. `goal` is what `POST P/thresholds` takes beside the `run_id`."""

    verdict: Verdict
    switch: bool = Field(description="It is certified, and nothing in `reasons` speaks against it.")
    reasons: list[str] = Field(description="What speaks against it: a gate that is not certified, or a loss.")
    goal: dict[str, Any]
    live: Side
    candidate: Side
    fixed: int
    broken: int
    questions: dict[str, QuestionChanges]
    monthly: Monthly | None


class CandidateFacts(Shown):
    id: int
    project_id: int
    name: str
    channel: str
    revision: int = Field(description="The one that was live, and that it is compared with.")
    coverage: float
    first_at: datetime
    last_at: datetime
    missing: int = Field(description="Rows that could not be asked, for lack of their text.")
    left_out: int = Field(description="Rows that are sealed, or that the wording may have been written from.")
    number: int | None = Field(description="Its place among the candidates and wordings tried on these rows.")
    queue_id: int | None
    author: str
    created_at: datetime


class CandidateSummary(CandidateFacts):
    status: CandidateStatus = Field(description="One that is paused, as at its cap, is `running` with an `error`.")
    error: str | None
    run_id: int | None = Field(description="Once it is ready, the run to publish from.")
    labels_needed: int | None = Field(description="The labels that it still waits for. Null while it is running.")
    labels_asked: int | None = Field(description="All the labels that it asked people for.")


class CandidateOut(CandidateSummary):
    asking: RunOut | None = Field(description="The run that gets its answers, with its progress and cost.")
    candidates_tried: int = Field(description="On these rows, this one and any later ones included.")
    warnings: list[str]
    comparison: Comparison | None = Field(description="Null until it is ready.")
