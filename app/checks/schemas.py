from datetime import datetime

from pydantic import Field

from app.alerts.health import HealthStatus
from app.alerts.model_changes import Moved
from app.alerts.schemas import AlertOut
from app.kit.inputs import Body, Shown
from app.kit.lookup import Id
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


class ChannelHealthOut(Shown):
    name: str
    revision: int
    status: HealthStatus
    summary: str
    check: CheckOut | None = Field(description="The check that decides the status.")
    last_check: CheckOut | None


class HealthOut(Shown):
    """`alerts` are those not resolved, and `model_changes` those that still bear on a live revision."""

    status: HealthStatus
    summary: str
    channels: list[ChannelHealthOut]
    alerts: list[AlertOut]
    model_changes: list[Moved]
    overdue_audit_ids: list[int] = Field(description="Of those still open when the next was drawn.")
    failing_webhook_ids: list[int] = Field(description="Of those that messages are not reaching.")
