from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.core.kit.inputs import Body, Name, Note


class ConfigFile(BaseModel):
    """`questions` maps id to question, as `kind`, `options`, `levels` or as `type`, `criteria`."""

    model: str | None = None
    questions: dict[str, dict[str, Any]]


class NewQuestionSet(BaseModel):
    """A config. `questions` may also be a list in -q syntax, such as `["team:choice(billing,tech)"]`."""

    name: Name | None = None
    model: str | None = None
    questions: dict[str, dict[str, Any]] | list[str]


class Annotation(Body):
    """What is left out stays as it is."""

    name: Name | None = None
    note: Note | None = None


class QuestionSetOut(BaseModel):
    """`questions` are in Jev's own shape, exactly as they are sent."""

    id: int
    name: str
    note: str
    model: str | None
    questions: dict[str, dict[str, Any]]
    as_typed: str | None = Field(description="The YAML that it was read from, comments and all.")
    warnings: list[str]
    author: str
    created_at: datetime
