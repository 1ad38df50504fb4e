"""A run's report, as the API gives it."""

from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunStatus
from app.runs.asking.columns import counts_of, outcomes_of, slicing_of, usage_of
from app.runs.asking.notices import warnings_of
from app.runs.reports.mix import mix_of
from app.runs.reports.relabels import relabels_of
from app.runs.reports.schemas import Report
from jevboard.evals.calibration import Basis
from jevboard.evals.questions import COMPOSITE
from jevboard.evals.report import counted_report
from jevboard.evals.slices import slice_question

MOST_SLICES = 1000  # for each question, the largest


def report_of(session: Session, run: Run, bins: int, basis: Basis, slice_by: str | None) -> Report:
    counts, slices = counts_of(session, run), []
    if slice_by:
        outcomes = outcomes_of(session, run)
        slicing = slicing_of(session, run, outcomes, slice_by)
        for name in outcomes.gate_names:
            slices += slice_question(outcomes, name, slicing, bins, MOST_SLICES)
    reports = {name: counted_report(counts, name, bins, basis) for name in counts.gate_names}
    relabels = relabels_of(session, run, counts=counts)
    return Report(
        run_id=run.id,
        model=run.model,
        answered_by=run.answered_by,
        partial=run.status != RunStatus.DONE,
        acted_only=counts.acted_only,
        rows=counts.rows,
        bins=bins,
        basis=basis,
        composite=reports.pop(COMPOSITE, None),
        questions=reports,
        usage=usage_of(session, run),
        slices=slices,
        relabeled=relabels.count if relabels else 0,
        mix=mix_of(session, run),
        relabel_effects=relabels.effects if relabels else [],
        warnings=warnings_of(run),
    )
