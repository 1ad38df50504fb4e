"""The file of projects, made of the services' own schemas, and what the API takes and gives."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema

from app.core.db.tables.accounts import Role
from app.core.kit.inputs import Body, Name
from app.housekeeping.erasure.expiry import TextRetention
from app.monitoring.audits.schemas import NewPlan
from app.monitoring.monitors.schemas import NewMonitor
from app.monitoring.production.schemas import SettingsChanges
from app.projects.service import Slug
from app.projects.webhooks.schemas import NewWebhook
from jevboard.evals.goals import Goal
from jevboard.evals.groups import field_of
from jevboard.evals.questions import COMPOSITE
from jevboard.formats.config import QUESTION_SCHEMA

_VARIABLE = r"^\$\{[A-Za-z_][A-Za-z0-9_]{0,199}\}$"


def _is_variable(text: str) -> str:
    if not re.fullmatch(_VARIABLE, text):
        raise ValueError("an address is a secret, so name the variable that holds it, such as ${SLACK_WEBHOOK}")
    return text


# A ClassVar takes an inherited field away.
class GoalEntry(Goal):
    """What the project asks of its gates. The Gates page starts from it, and nothing is published by it."""

    thresholds: ClassVar[dict[str, float]] = {}  # type: ignore[misc]
    min_thresholds: ClassVar[dict[str, float]] = {}  # type: ignore[misc]
    listed_from: ClassVar[list[int]] = []  # type: ignore[misc]

    @property
    def questions_named(self) -> list[str]:
        listed = self.escalate if isinstance(self.escalate, dict) else {}
        by = [self.by] if self.by and not field_of(self.by) else []
        named = dict.fromkeys([*self.targets, *listed, *self.gated, *by, *self.max_missed])
        return [name for name in named if name != COMPOSITE]


class MonitorEntry(NewMonitor):
    """A monitor. It is known by its name, which is that of its dataset by default."""

    dataset_id: ClassVar[int]  # type: ignore[misc]
    dataset: Name | None = Field(description="The name of one of the project's datasets.")
    paused: bool = False


class WebhookEntry(NewWebhook):
    """A webhook. It is known by its name, or else by its variable."""

    url: Annotated[str, AfterValidator(_is_variable)] = Field(
        description="The variable that holds the address, as ${NAME}.", json_schema_extra={"pattern": _VARIABLE}
    )
    paused: bool = False

    @property
    def variable(self) -> str:
        return self.url[2:-1]


class ProjectEntry(Body):
    """A project. A key that is left out is left alone, and a list that is given is the whole list."""

    name: Name | None = None
    model: str | None = Field(None, description="The model to request for the questions.")
    questions: dict[str, Annotated[Any, WithJsonSchema(QUESTION_SCHEMA)]] = Field(
        default_factory=dict, description="The wording of the newest question set."
    )
    goal: GoalEntry | None = Field(None, description="With null, it is that of the revision in production.")
    settings: SettingsChanges | None = None
    text_retention: TextRetention | None = None
    audit_plans: list[NewPlan] = Field(default_factory=list, max_length=100, description="One for each channel.")
    monitors: list[MonitorEntry] = Field(default_factory=list, max_length=1000)
    webhooks: list[WebhookEntry] = Field(default_factory=list, max_length=1000)


class ProjectsFile(Body, title="Jevboard projects"):
    """What `jevboard config` reads. A project that it does not name is left alone."""

    projects: dict[Slug, ProjectEntry] = Field(default_factory=dict, description="By slug.")
    webhooks: list[WebhookEntry] = Field(default_factory=list, max_length=1000, description="For all projects.")


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | ProjectsFile.model_json_schema()


class ConfigToPlan(Body):
    file: str = Field(description="The text of a file of projects, in YAML.")
    variables: dict[str, str] = Field({}, description="The webhooks' addresses, by the names that the file uses.")


class ConfigToApply(ConfigToPlan):
    fingerprint: str | None = Field(
        None, description="That of a plan: 409 if the changes are no longer those. A shorter retention needs it."
    )


class ConfigChange(BaseModel):
    project: str | None = Field(description="Null for a webhook for all projects.")
    line: int | None
    summary: str
    details: list[str]
    removes: str | None = Field(description="What a shorter retention deletes for good.")
    role: Role = Field(description="The least role that may apply it.")
    allowed: bool = Field(description="Whether the caller may.")


class ConfigNote(BaseModel):
    project: str | None
    line: int | None
    message: str


class ConfigPlan(BaseModel):
    """`notes` name what could not be done or compared, such as a monitor whose dataset is absent."""

    changes: list[ConfigChange]
    notes: list[ConfigNote]
    fingerprint: str
