from typing import Annotated, Any

from fastapi import Query

from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db
from app.core.kit.responses import saved_as
from app.runs.asking.columns import outcomes_of
from app.runs.asking.lookup import PathRun
from app.runs.reports.schemas import Bins, Report
from app.runs.reports.service import report_of
from jevboard.evals.calibration import Basis
from jevboard.evals.recalibration import calibration_file, recalibrations

router = api_router("Reports")


@router.get("/runs/{run_id}/report", dependencies=[saved_as("report.json")])
def read_run_report(
    _: Viewer,
    session: Db,
    run: PathRun,
    bins: Annotated[Bins, Query()] = 10,
    basis: Basis = "confidence",
    slice: Annotated[str | None, Query(description="`length` or `meta.<field>`")] = None,
) -> Report:
    """Report accuracy, calibration and risk-coverage; for an unfinished run, on the rows so far."""
    return report_of(session, run, bins, basis, slice)


@router.get("/runs/{run_id}/calibration.json", dependencies=[saved_as("calibration.json")])
def export_calibration(_: Viewer, session: Db, run: PathRun, bins: Annotated[Bins, Query()] = 10) -> dict[str, Any]:
    """Export the isotonic fit of each question, as jev-eval's calibration.json."""
    outcomes = outcomes_of(session, run)
    return calibration_file(outcomes.source, recalibrations(outcomes, bins))
