"""What the API takes and gives for labeling queues."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from app.core.db.tables.queues import ItemStatus, QueuePurpose, QueueStatus
from app.core.kit.inputs import Body, Name, Shown
from app.core.kit.lookup import Id
from jevboard.evals.sample_size import Need

MOST_ITEMS = 10_000
_UNREACHED = "Of the `skipped`, those that nobody had reached at a forced finish. They are no part of the sample."

Target = Annotated[float, Field(ge=0.5, le=0.9999)]


class NewQueue(Body):
    run_id: Id
    size: int = Field(ge=1, le=MOST_ITEMS)
    by: str | None = Field(
        None,
        min_length=1,
        description="`meta.<field>` or a question: draw up to `size` rows for each of its values or answers. "
        "Such a sample certifies only a gate for each of those.",
    )
    seed: Id | None = Field(None, description="The same seed draws the same rows of a run. Random by default.")
    name: Name | None = None
    blind: bool = Field(True, description="Hide Jev's answers from whoever labels.")
    second_review: float = Field(0, ge=0, le=1, description="The share of the items that a second person labels too.")


class Progress(BaseModel):
    """Items by status. They add up to the queue's size."""

    labeled: int = 0
    skipped: int = 0
    waiting: int = 0
    in_review: int = Field(0, description="Labeled once, and waiting for a second person.")
    disputed: int = Field(0, description="Two people differ, and an editor must settle it.")

    @property
    def undecided(self) -> int:
        return self.waiting + self.in_review + self.disputed


class Agreement(BaseModel):
    """Among the items that two people have labeled, before any was settled."""

    compared: int
    agreed: int
    share: float
    range: tuple[float, float] = Field(description="The 95% range of the share.")


class QueueFacts(Shown):
    id: int
    project_id: int
    name: str
    purpose: QueuePurpose
    status: QueueStatus
    size: int
    by: str | None
    seed: int
    blind: bool
    second_review: float
    unreached: int = Field(description=_UNREACHED)
    run_id: int | None = Field(description="The run that it was drawn from. An audit's queue has none.")
    sample_run_id: int | None = Field(description="The run that finishing it made.")
    author: str
    created_at: datetime
    finished_at: datetime | None


class QueueOut(Progress, QueueFacts):
    agreement: dict[str, Agreement] = Field(description="By question id.")
    warnings: list[str]


class Wanted(Body):
    besides: list[Id] = Field([], max_length=100, description="Items that the caller has already, to get one more.")


class Vote(Body):
    labels: dict[str, Any] | None = Field(None, description="A label for every question, by its id.")
    skip: Name | None = Field(None, description="Why the item cannot be labeled.")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if (self.labels is None) == (self.skip is None):
            raise ValueError("Give either labels, or skip with a reason")
        return self


class Settlement(Vote):
    force: bool = Field(False, description="Replace an earlier settlement that says otherwise.")


class VoteOut(BaseModel):
    name: str
    labels: dict[str, Any] | None
    skip: str | None


class Suggestion(BaseModel):
    label: Any
    confidence: float


class ItemOut(BaseModel):
    """`labels` and `skip` are the caller's own. A blind queue's items have no `answers` or `suggestions` field."""

    id: int
    queue_id: int
    status: ItemStatus
    state: Any
    meta: dict[str, Any]
    questions: dict[str, Any]
    labels: dict[str, Any] | None
    skip: str | None
    progress: Progress
    answers: dict[str, Any] | None = Field(None, description="Jev's, as it gave them.")
    suggestions: dict[str, Suggestion] | None = Field(None, description="The label that each of those amounts to.")


class ItemRecord(BaseModel):
    """`position` is the row's in the run. `outcome` is what counts: an editor's ruling, or else the first vote."""

    id: int
    position: int
    status: ItemStatus
    state: Any
    votes: list[VoteOut]
    outcome: VoteOut | None


class Finish(Body):
    force: bool = Field(False, description="Skip what is unlabeled or disputed. A label that awaits review stands.")


class Finished(BaseModel):
    run_id: int = Field(description="A run of the sample's labeled rows. It is done, unless options were renamed.")
    check_id: int | None = Field(None, description="For an audit, the check of its newest revision.")
    candidate_id: int | None = Field(None, description="For a candidate's queue, the candidate.")
    dataset_id: int
    version: int
    labeled: int
    skipped: int
    unreached: int = Field(description=_UNREACHED)
    warnings: list[str]


class SheetMerged(BaseModel):
    """Counts of the sheet's rows."""

    saved: int = 0
    unchanged: int = 0
    blank: int = 0
    taken: list[int] = Field([], description="Items left as they were, since someone else has labeled or holds them.")


class LabelsNeeded(BaseModel):
    """With a case's `labels`, a gate of its true `accuracy` that covers `coverage` is certified with `chance`."""

    target_accuracy: float
    about: int = Field(description="The middle case's labels.")
    coverage: float
    chance: float
    cases: list[Need]
