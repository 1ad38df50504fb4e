from datetime import datetime

from pydantic import Field

from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from jevboard.evals.drift import CheckStatus, GateCheck, Rule


class NewCheck(Body):
    """Without a `revision`, the one that production serves is checked."""

    run_id: Id
    revision: Id | None = None
    rule: Rule = "exact"


class CheckOut(Shown):
    """`channels` served the revision at the time. `error` is set where a monitor could not run."""

    id: int
    status: CheckStatus
    rule: Rule
    revision: int | None
    channels: list[str]
    run_id: int | None
    monitor_id: int | None
    rows: int
    answered_by: list[str]
    error: str | None
    reasons: list[str]
    warnings: list[str]
    gates: list[GateCheck]
    biased: bool = Field(description="Its rows are no sample of the traffic, so it judged nothing.")
    cleared_by: int | None = Field(description="For a failure, the later check that answered it.")
    author: str
    created_at: datetime
