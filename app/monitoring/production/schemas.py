from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from app.core.db.tables.projects import OutcomeKind
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.inputs import Body, Shown
from app.monitoring.decisions.causes import Cause
from app.monitoring.decisions.schemas import Days
from app.projects.service import Slug


def _not_yes_or_no(value: object) -> object:
    """Refuse `false` and `true`, which would be read as 0 days and 1, and so delete what someone meant to keep."""
    if isinstance(value, bool):
        raise ValueError("give a number of days")
    return value


NUMBER_OF_DAYS = BeforeValidator(_not_yes_or_no)
_Amount = Annotated[float, Field(ge=0, le=1e9)]
Month = Annotated[str, Field(pattern=r"^20\d\d-(0[1-9]|1[0-2])$", examples=["2026-11"])]


class Period(Days):
    channel: Slug = PRODUCTION


class DayOut(BaseModel):
    day: date
    decisions: int
    acted: int
    coverage: float | None
    published_coverage: float | None = Field(description="That of the day's revisions, by their decisions.")


class InUse(BaseModel):
    """`name` is null for decisions that had none."""

    name: int | str | None
    decisions: int
    acted: int
    first_day: date
    last_day: date


class ProductionOut(BaseModel):
    """`acted` goes by what the service did. `accuracy` is of the `audited_acted` among the `audited` decisions."""

    channel: str
    decisions: int
    acted: int
    coverage: float | None
    published_coverage: float | None
    audited: int
    audited_acted: int
    accuracy: float | None
    accuracy_range: tuple[float, float] | None = Field(description="Each end is a one-sided 95% bound.")
    days: list[DayOut]
    reasons: dict[str, int]
    confidences: list[int] = Field(description="Decisions in each twentieth of the leading gate's confidence.")
    options: dict[str, dict[str, int]]
    models: list[InUse]
    revisions: list[InUse]
    disagreed: int = Field(description="Callers that did other than the revision says.")
    disagreements: list[Cause] = Field(description="Those by the revision's reason, each with its likely cause.")
    reworded: int
    outcomes: int = Field(description="Decisions with an outcome.")
    agreed: int = Field(description="Outcomes that agree with the answers that decided the row. They prove nothing.")
    contradicted: int = Field(description="Outcomes that differ from one of those answers.")
    dropped: int = Field(description="Decisions that were lost on the way.")
    losses: list[Cause] = Field(description="Those by their cause.")
    last_at: datetime | None


class OnRevision(BaseModel):
    revision: int
    decisions: int
    share: float


class Behind(BaseModel):
    """A token or a user that was `seen` on another revision: `partly`, if it logs under the live one too."""

    name: str
    revision: int
    at: datetime
    seen: Literal["logging", "fetching"]
    partly: bool = False


class ChangeoverOut(BaseModel):
    """`shares` are of the newest `decisions`, at most 500, made since the channel came to serve `revision`."""

    revision: int
    previous: int | None
    moved_at: datetime
    rollback_to: int | None
    decisions: int
    shares: list[OnRevision]
    behind: list[Behind]


class SettingsOut(Shown):
    outcomes: OutcomeKind
    auto_pause: bool
    retention_days: int
    escalation_minutes: float | None
    escalation_cost: float | None
    wrong_cost: float | None


class SettingsChanges(Body):
    """Fields that are left out stay as they are."""

    outcomes: OutcomeKind = Field(
        OutcomeKind.REPORTED,
        description="Only `independent` ones label audits: found for every row, without seeing Jev's answer.",
    )
    auto_pause: bool = Field(False, description="Whether a failing channel pauses itself. Only a person resumes it.")
    retention_days: Annotated[int, Field(ge=1, le=36_500), NUMBER_OF_DAYS] = Field(
        90, description="For how long decisions are kept."
    )
    escalation_minutes: _Amount | None = Field(None, description="A person's time for one escalated row.")
    escalation_cost: _Amount | None = None
    wrong_cost: _Amount | None = None


class Happening(BaseModel):
    at: datetime
    what: str


class ReportOut(BaseModel):
    """Savings are against escalating every row. `money_saved` is `escalations_saved` less `errors_cost`."""

    month: str
    complete: bool = Field(description="Whether the month is over.")
    health: str | None = Field(description="The health's sentence, as at the month's end. Null if nothing was live.")
    promises: list[str] = Field(description="How each promise stood then, worst first, where there are several.")
    figures: ProductionOut
    hours_saved: float | None
    escalations_saved: float | None
    errors_cost: float | None = Field(description="From the audited accuracy, so null with no audit.")
    money_saved: float | None
    money_saved_range: tuple[float, float] | None
    revisions: list[Happening]
    alerts: list[Happening]
