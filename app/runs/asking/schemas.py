"""What the API takes and gives for runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Session, object_session

from app.core.db.tables.runs import Run, RunKind, RunPurpose, RunStatus
from app.core.kit.inputs import Body, Name, Shown
from app.core.kit.lookup import Id
from app.data.datasets.sealed import seals_hiding
from app.runs.asking.notices import warnings_given
from app.runs.asking.waits import Hold, holds_on
from jevboard.jev.connections import CONNECTION_NAME

ModelChoice = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]{1,200}$")]
ConnectionName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=f"^{CONNECTION_NAME}$")]
Cap = Annotated[float, Field(ge=0, le=1e9, description="Dollars. The run pauses before it would spend more.")]
Part = Literal["trial", "sealed"]
_PARTS: dict[RunPurpose, Part] = {RunPurpose.TRIAL: "trial", RunPurpose.SEALED: "sealed"}


class NewRun(Body):
    dataset_id: Id
    version: Id | None = Field(None, description="The dataset's version; the latest by default.")
    question_set_id: Id | None = Field(None, description="The dataset's own question set by default.")
    model: ModelChoice | None = Field(None, description="The question set's model by default, or else jev-latest.")
    connection: ConnectionName | None = Field(None, description="One of GET /connections; `default` by default.")
    fresh: bool = Field(False, description="Ask everything again, reusing no other run's answers.")
    unlabeled: bool = Field(False, description="Ask every question of every row, whether or not it has a label.")
    max_cost: Cap | None = None
    name: Name | None = None
    rival_of: Id | None = Field(None, description="A run that this one is meant to be compared with.")


class Repeat(Body):
    question_set_id: Id | None = None
    model: ModelChoice | None = None
    connection: ConnectionName | None = Field(None, description="That of the run that is repeated, by default.")
    fresh: bool = False
    unlabeled: bool | None = Field(None, description="As in the run that is repeated, by default.")
    max_cost: Cap | None = Field(
        None, description="The spending cap of the run that is repeated, by default. null lifts it."
    )


class RunOut(Shown):
    """`calls`, `input_tokens` and `cost` are what this run paid. `rows_done` includes the rejected rows.

    Tokens are estimated for `calls_unmetered` of the calls. `hold` is a wait that Jev has asked an unfinished run for.
    """

    id: int
    project_id: int
    name: str
    purpose: RunPurpose
    kind: RunKind
    part: Part | None = Field(None, description="The `purpose`, if it is one of these two.")
    status: RunStatus
    error: str | None
    dataset_id: int | None = None
    dataset_version: int | None = Field(None, validation_alias="dataset_version_number")
    question_set_id: int | None
    source_id: int | None
    model: str
    connection: str
    answered_by: list[str]
    pinned_model: str | None = Field(description="The version that answered, if the connection takes it as a name.")
    fresh: bool
    unlabeled: bool
    max_cost: float | None
    rows: int
    rows_done: int
    rows_rejected: int
    rows_unanswered: int
    calls: int
    calls_unmetered: int
    input_tokens: int
    cost: float
    price_per_million: float = Field(validation_alias="price")
    warnings: list[str] = Field(default_factory=list)
    hold: Hold | None = None
    author: str
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, run: Run) -> "RunOut":
        session = object_session(run)
        assert session
        return cls.of_each(session, [run])[0]

    @classmethod
    def of_each(cls, session: Session, runs: Sequence[Run]) -> list["RunOut"]:
        """Describe many runs in as many statements as one."""
        holds, partly_sealed = holds_on(session, runs), seals_hiding(session, runs)
        described = [cls.model_validate(run) for run in runs]
        for run, shown in zip(runs, described, strict=True):
            shown.warnings = warnings_given(run, partly_sealed=run.id in partly_sealed)
            shown.hold, shown.part = holds.get(run), _PARTS.get(run.purpose)
            shown.dataset_version = run.dataset_version.number if run.dataset_version else None
        return described


class ConnectionOut(Shown):
    """`rate_limit` is in calls a second, and `price_per_million` in dollars for that many input tokens."""

    name: str
    host: str
    rate_limit: float
    price_per_million: float
    can_call: bool = Field(description="False where the endpoint needs a key and none is set.")


class Resume(Body):
    max_cost: Cap | None = Field(None, description="A new spending cap. null lifts it.")
