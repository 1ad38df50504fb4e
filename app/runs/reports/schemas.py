from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from app.runs.reports.mix import Mix
from app.runs.reports.relabels import Effect
from jevboard.evals.calibration import Basis
from jevboard.evals.report import QuestionReport
from jevboard.evals.slices import Slice
from jevboard.evals.usage import Usage

Bins = Annotated[int, Field(ge=1, le=1000)]


@dataclass(frozen=True)
class Report:
    """A `partial` report covers the rows answered so far. `relabeled` labels were changed to agree with the model.

    `questions` and `composite` are measured on labeled rows. `mix` needs no labels; only an `unlabeled` run has it.
    With `acted_only`, only the rows that the live gate acted on are labeled, so no accuracy is that of all rows.
    """

    run_id: int
    model: str
    answered_by: list[str]
    partial: bool
    acted_only: bool
    rows: int
    bins: int
    basis: Basis
    questions: dict[str, QuestionReport]
    composite: QuestionReport | None
    usage: Usage
    slices: list[Slice]
    relabeled: int
    relabel_effects: list[Effect]
    warnings: list[str]
    mix: Mix | None
