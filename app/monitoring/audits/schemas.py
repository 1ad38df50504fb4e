from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field

from app.core.db.tables.audits import AuditOf
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.inputs import Body, Shown
from app.core.kit.lookup import Id
from app.core.kit.schedules import Cron, Timezone
from app.projects.service import Slug
from app.runs.queues.schemas import MOST_ITEMS

Size = Annotated[
    int, Field(ge=1, le=MOST_ITEMS, description="The items to label. There are fewer if the decisions run out.")
]
Of = Annotated[
    AuditOf,
    Field(
        description="Label the decisions acted on or flagged by a yes cut-point, or all. A limit on misses takes all."
    ),
]
ByGroup = Annotated[
    bool, Field(description="Draw `size` items for each group that has a gate. With no groups, it changes nothing.")
]


class AuditStatus(StrEnum):
    OPEN = "open"
    FINISHED = "finished"
    VOID = "void"  # its queue was deleted unfinished


class NewAudit(Body):
    size: Size
    of: Of = AuditOf.ACTED
    by_group: ByGroup = False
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


class NewPlan(Body):
    size: Size
    of: Of = AuditOf.ACTED
    by_group: ByGroup = False
    cron: Cron
    timezone: Timezone = "UTC"
    channel: Slug = PRODUCTION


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
