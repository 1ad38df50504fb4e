from datetime import datetime

from pydantic import BaseModel, Field

from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.runs.asking.schemas import Cap

LEAST_SHARE, USUAL_SHARE, MOST_SHARE = 0.05, 0.4, 0.9


class NewSeal(Body):
    share: float = Field(
        USUAL_SHARE, ge=LEAST_SHARE, le=MOST_SHARE, description="The share of the states to seal, at random."
    )


class SealOut(BaseModel):
    """`rows` are sealed in the latest version. `scored_before` counts the wordings that were asked them unsealed."""

    dataset_id: int
    share: float
    rows: int
    hidden: bool = Field(description="Whether the sealed rows are still out of sight: no opening has had an answer.")
    open_rows: int
    openings: int
    scored_before: int
    author: str
    created_at: datetime


class NewOpening(Body):
    run_id: Id = Field(description="The winner: a run on this dataset, whose questions and model are asked.")
    force: bool = Field(False, description="Open it though it has been opened for another wording.")
    max_cost: Cap | None = None


class OpeningOut(Shown):
    """`run_id` is the run of the sealed rows, to publish from. It is null once that run is deleted."""

    id: int
    dataset_id: int
    run_id: int | None
    name: str
    model: str
    author: str
    created_at: datetime
