from datetime import datetime

from pydantic import Field

from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.monitoring.alerts.model_changes import Moved
from app.monitoring.alerts.schemas import AlertOut
from jevboard.evals.drift import CheckStatus, GateCheck, Rule
from jevboard.evals.health import HealthStatus, Promise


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


class EvidenceOut(Shown):
    """The accuracy on `n` labeled rows that were acted on. `low` and `high` are each a one-sided 95% bound."""

    accuracy: float
    low: float
    high: float
    n: int
    first: datetime = Field(serialization_alias="from", description="When the oldest row was decided or asked.")
    last: datetime = Field(serialization_alias="to", description="The same for the newest.")


class PromiseOut(Shown):
    """How one promise stands by its own evidence. For a limit on misses, the accuracy is the share not missed."""

    gate: str
    floor: float
    status: HealthStatus
    evidence: EvidenceOut | None
    labels_to_prove: int | None


class ChannelHealthOut(Shown):
    name: str
    revision: int
    status: HealthStatus
    summary: str
    promise: Promise | None = Field(description="It is null for a file with no measured gate.")
    evidence: EvidenceOut | None
    labels_to_prove: int | None = Field(description="About how many more. It is null where more are unlikely to.")
    promises: list[PromiseOut] = Field(description="Every promise, worst first. The fields above are the first's.")
    check: CheckOut | None = Field(description="The failure that stands, or else the newest check.")
    last_check: CheckOut | None


class HealthOut(Shown):
    """`alerts` are those not resolved, and `model_changes` those that still bear on a live revision."""

    status: HealthStatus
    summary: str
    channels: list[ChannelHealthOut]
    alerts: list[AlertOut]
    model_changes: list[Moved]
    overdue_audit_ids: list[int] = Field(description="Of those that are open past their due date.")
    failing_webhook_ids: list[int] = Field(description="Of those that messages are not reaching.")
