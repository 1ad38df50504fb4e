from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Depends, Query

from app.experiments.baselines.schemas import BeforeRelabels
from jevboard.evals.health_facts import HealthStatus
from jevboard.evals.house_rule import Ruling
from jevboard.evals.intervals import Range


@dataclass(frozen=True)
class ResultFilter:
    runs: Annotated[Literal["latest", "all"], Query(description="Each project's latest, or every one.")] = "latest"
    project: Annotated[str | None, Query(description="A slug, for one project alone.")] = None
    text: Annotated[bool, Query(description="Add each written-up case's text.")] = False


Selected = Annotated[ResultFilter, Depends()]


@dataclass(frozen=True)
class WriteUp:
    """A write-up, with the first row that has its state. `missed` is false where this run gets that row right."""

    position: int
    question: str
    kind: str
    note: str
    author: str
    gold: str | None
    predicted: str | None
    missed: bool
    state: Any = None


@dataclass(frozen=True)
class Production:
    """The project's health, as its own pages give it. `in_trouble` is any status from failing to stale."""

    status: HealthStatus
    summary: str
    in_trouble: bool


@dataclass(frozen=True)
class RunResult:
    """Calls, tokens, cost and latency (in seconds) are those of the run's answers, whoever paid for them.
    The `unmetered_calls` reported no tokens, and `cost` has an estimate for them where their text is known.

    `verdict` is about the run alone; `production` says whether what the project has published holds now. `misses` are
    the write-ups of rows that the run gets wrong, and `fixed` those of rows that it gets right.

    Where `demo_model` is true, `jev_correct` is the demo model's count and says nothing about Jev.
    """

    project: str
    project_name: str
    run_id: int
    run: str
    finished_at: datetime | None
    demo_model: bool
    model: str
    answered_by: list[str]
    cases: int
    jev_correct: int
    jev_range: Range
    baseline_correct: int
    baseline_range: Range
    verdict: Ruling
    p_value: float
    baseline_id: int | None
    baseline: str
    written_after_run: bool
    before_relabels: BeforeRelabels | None
    calls: int
    input_tokens: int
    cost: float
    unmetered_calls: int
    mean_latency: float | None
    misses: list[WriteUp]
    fixed: list[WriteUp]
    warnings: list[str]
    production: Production
