"""What the API takes and gives for a sample of decisions."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.monitoring.decisions.schemas import Days
from app.projects.service import Slug
from app.runs.asking.schemas import ConnectionName, ModelChoice
from app.runs.queues.schemas import MOST_ITEMS


class NewSample(Days, Body):
    """Give `question_set_id` or `wording_id`. With neither, the questions are those that the spans most often ask."""

    size: int = Field(ge=1, le=MOST_ITEMS)
    question_set_id: Id | None = None
    wording_id: Id | None = Field(None, description="One of GET …/decisions/wordings, which becomes a question set.")
    channel: Slug = PRODUCTION
    seed: Id | None = Field(None, description="The same seed draws the same of the same decisions. Random by default.")
    model: ModelChoice | None = Field(
        None, description="The name that the service asks for: as its spans or the questions say, or else jev-latest."
    )
    connection: ConnectionName | None = Field(
        None, description="The one that the service calls: that of the channel's revision, or else `default`."
    )


class SampleOut(BaseModel):
    """`rows` were drawn from `population` decisions. `warnings` say what was left out, or taken on trust."""

    dataset_id: int
    run_id: int
    question_set_id: int
    rows: int
    population: int
    seed: int
    warnings: list[str]


class WordingOut(Shown):
    """`model` is the name that its newest call asked for."""

    id: int
    questions: dict[str, Any]
    model: str | None
    decisions: int
    last_at: datetime
