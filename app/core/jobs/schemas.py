from datetime import datetime
from typing import Any

from pydantic import Field

from app.core.db.tables.jobs import JobKind, JobState
from app.core.kit.inputs import Shown
from jevboard.errors import Problem


class JobError(Shown):
    status: int = Field(description="The HTTP status of the same refusal.")
    detail: str
    problems: list[Problem]


class JobOut(Shown):
    id: int
    kind: JobKind
    state: JobState
    title: str
    author: str
    stage: str | None = Field(description="What it is doing, where its kind has several stages.")
    done: int = Field(description="Rows dealt with in this stage.")
    total: int | None = Field(description="Rows that this stage has in all, once that is known.")
    result: dict[str, Any] = Field(description="The ids of what it made.")
    error: JobError | None
    created_at: datetime
    finished_at: datetime | None
