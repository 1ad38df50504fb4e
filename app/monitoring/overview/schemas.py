from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from app.core.kit.inputs import Shown
from app.monitoring.alerts.model_changes import Moved
from app.monitoring.alerts.next_step import NextStepOut
from app.monitoring.alerts.schemas import AlertOut
from app.monitoring.checks.schemas import CheckOut
from jevboard.evals.health_facts import HealthStatus, Promise


@dataclass(frozen=True)
class Filters:
    q: Annotated[str, Query(max_length=200, description="Words that are all in the project's name or slug.")] = ""
    status: HealthStatus | None = None
    needs_attention: bool | None = None


Filtered = Annotated[Filters, Depends()]


class Week(BaseModel):
    """A channel's traffic today and in the six UTC days before."""

    channel: str
    decisions: int
    coverage: float | None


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
    next_step: NextStepOut | None
    promise: Promise | None = Field(description="It is null for a file with no measured gate.")
    evidence: EvidenceOut | None
    labels_to_prove: int | None = Field(description="About how many more. It is null where more are unlikely to.")
    promises: list[PromiseOut] = Field(description="Every promise, worst first. The fields above are the first's.")
    check: CheckOut | None = Field(description="The failure that stands, or else the newest check.")
    last_check: CheckOut | None


class HealthOut(Shown):
    """`alerts` are those not resolved, and `model_changes` those that still bear on a live revision."""

    project: str = Field(description="Its slug.")
    project_name: str
    status: HealthStatus
    summary: str
    needs_attention: bool
    next_step: NextStepOut | None = Field(description="The one thing that it needs, if anything.")
    last_week: Week
    channels: list[ChannelHealthOut]
    alerts: list[AlertOut]
    model_changes: list[Moved]
    overdue_audit_ids: list[int] = Field(description="Of those that are open past their due date.")
    failing_webhook_ids: list[int] = Field(description="Of those that messages are not reaching.")
