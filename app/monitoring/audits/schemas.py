from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from app.core.db.tables.audits import AuditOf
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.core.kit.schedules import Cron, Timezone
from app.projects.service import Slug
from app.runs.queues.schemas import MOST_ITEMS


class AuditStatus(StrEnum):
    OPEN = "open"
    FINISHED = "finished"
    VOID = "void"  # its queue was deleted unfinished


class Drawing(Body):
    """How to draw an audit, once or on a plan."""

    size: int = Field(ge=1, le=MOST_ITEMS, description="The items to label. There are fewer if the decisions run out.")
    of: AuditOf = Field(
        AuditOf.ACTED,
        description="Label the decisions acted on or flagged by a yes cut-point, or all. A limit on misses takes all.",
    )
    by_group: bool = Field(
        False, description="Draw `size` items for each group that has a gate. With no groups, it changes nothing."
    )


class NewAudit(Drawing):
    channel: Slug = PRODUCTION
    seed: Id | None = Field(None, description="The same seed draws the same decisions. Random by default.")


class AuditOut(BaseModel):
    """It drew `sampled` of `population` decisions, and `size` of them are items to label.

    `accuracy` is that of the `acted` ones among those `labeled`.
    """

    id: int
    status: AuditStatus
    channel: str
    of: AuditOf
    by_group: bool
    size: int
    sampled: int
    population: int
    without_text: int = Field(description="The items of an open audit whose decisions have no state to read.")
    first_at: datetime
    last_at: datetime
    queue_id: int | None
    run_id: int | None
    check_id: int | None
    labeled: int
    acted: int
    accuracy: float | None
    accuracy_range: tuple[float, float] | None = Field(description="Each end is a one-sided 95% bound.")
    author: str
    created_at: datetime
    due_at: datetime = Field(description="When it becomes overdue, if it is still open.")
    finished_at: datetime | None


class NewPlan(Drawing):
    cron: Cron
    timezone: Timezone = "UTC"
    channel: Slug = PRODUCTION  # last, as it stands in the project files that teams keep in git


class PlanOut(Shown):
    size: int
    of: AuditOf
    by_group: bool
    cron: str
    timezone: str
    channel: str
    next_at: datetime
    problem: str | None = Field(description="Why its last turn could not draw an audit.")
    author: str
    buys: str | None = Field(None, description="How soon these labels would prove a live promise, or catch a fall.")


class Pool(Body):
    channel: Slug = PRODUCTION
    since_audit_id: Id | None = Field(None, description="The first audit to take. The default is all.")


class Pooled(BaseModel):
    run_id: int = Field(description="A finished run of the rows, made with no call. Certify and publish from it.")
