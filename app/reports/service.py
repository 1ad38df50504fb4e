"""A run's report, as the API gives it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from sqlalchemy.orm import Session

from app.db.tables.runs import Run
from app.reports.relabels import Effect, relabels_of
from app.runs.columns import outcomes_of, slicing_of, usage_of
from app.runs.service import warnings_of
from jevboard.evals.calibration import Basis
from jevboard.evals.questions import COMPOSITE
from jevboard.evals.report import QuestionReport, question_report
from jevboard.evals.slices import Slice, slice_question
from jevboard.evals.usage import Usage

Bins = Annotated[int, Field(ge=1, le=1000)]
MOST_SLICES = 1000  # for each question, the largest


@dataclass(frozen=True)
class Report:
    """A `partial` report covers the rows answered so far. `relabeled` labels were changed to agree with the model."""

    run_id: int
    model: str
    answered_by: list[str]
    partial: bool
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


def report_of(session: Session, run: Run, bins: int, basis: Basis, slice_by: str | None) -> Report:
    outcomes = outcomes_of(session, run)
    slices = []
    if slice_by:
        slicing = slicing_of(session, run, outcomes, slice_by)
        for name in outcomes.gate_names:
            slices += slice_question(outcomes, name, slicing, bins, MOST_SLICES)
    reports = {name: question_report(outcomes, name, bins, basis) for name in outcomes.gate_names}
    relabels = relabels_of(session, run, outcomes)
    return Report(
        run_id=run.id,
        model=run.model,
        answered_by=run.answered_by,
        partial=run.status != "done",
        rows=len(outcomes),
        bins=bins,
        basis=basis,
        composite=reports.pop(COMPOSITE, None),
        questions=reports,
        usage=usage_of(session, run),
        slices=slices,
        relabeled=relabels.count if relabels else 0,
        relabel_effects=relabels.effects if relabels else [],
        warnings=warnings_of(run),
    )
