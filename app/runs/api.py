from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Form, Query, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.db.tables.runs import Run
from app.kit.access import Editor, Viewer, api_router
from app.kit.inputs import MAX_UPLOAD_BYTES, Body, Name, Shown
from app.kit.lookup import Db, PathProject
from app.kit.paging import Page, Paged, page_of
from app.kit.responses import download
from app.runs import caches, lifecycle, service
from app.runs.columns import outcomes_of
from app.runs.estimate import Estimate, estimate
from app.runs.lookup import PathRun
from app.runs.report import Bins, Report, report_of, warnings_of
from jevboard.evals.calibration import Basis
from jevboard.evals.recalibration import calibration_file, recalibrations

router = api_router("Runs")


class RunOut(Shown):
    """`calls`, `input_tokens` and `cost` are what this run paid. `rows_done` includes the rejected rows."""

    id: int
    project_id: int
    name: str
    kind: Literal["ask", "import", "rescore", "retry"]
    status: Literal["queued", "running", "paused", "done", "failed", "cancelled"]
    error: str | None
    dataset_id: int | None = None
    dataset_version: int | None = Field(None, validation_alias="dataset_version_number")
    question_set_id: int | None
    source_id: int | None
    model: str
    answered_by: list[str]
    fresh: bool
    max_cost: float | None
    rows: int
    rows_done: int
    rows_rejected: int
    rows_unanswered: int
    calls: int
    input_tokens: int
    cost: float
    price_per_million: float = Field(validation_alias="price")
    warnings: list[str] = Field(default_factory=list)
    author: str
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, run: Run) -> "RunOut":
        shown = cls.model_validate(run)
        shown.warnings = warnings_of(run)
        if version := run.dataset_version:
            shown.dataset_id, shown.dataset_version = version.dataset_id, version.number
        return shown


class Resume(Body):
    max_cost: service.Cap | None = Field(None, description="A new spending cap. null lifts it.")


@router.post("/projects/{slug}/runs", status_code=201)
def start_run(actor: Editor, session: Db, project: PathProject, new: service.NewRun) -> RunOut:
    """Start a run. A label that does not fit refuses it before any call."""
    return RunOut.of(service.start_run(session, actor, project, new))


@router.post("/projects/{slug}/runs/estimate")
def estimate_run(_: Viewer, session: Db, project: PathProject, new: service.NewRun) -> Estimate:
    """Count the calls that a run would make and estimate their cost, without starting it."""
    return estimate(session, project, service.plan_of(session, project, new), new.fresh)


@router.post("/projects/{slug}/runs/import", status_code=201, max_body_size=MAX_UPLOAD_BYTES)
def import_run(
    actor: Editor, session: Db, project: PathProject, file: UploadFile, name: Annotated[Name | None, Form()] = None
) -> RunOut:
    """Import a jev-eval cache, plain or gzip, as a finished run."""
    return RunOut.of(caches.import_cache(session, actor, project, file.file, name or file.filename))


@router.get("/projects/{slug}/runs")
def list_runs(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[RunOut]:
    """List a project's runs, newest first."""
    return page_of(session, service.listed_runs(project, superseded=True), window).map(RunOut.of)


@router.get("/runs/{run_id}")
def read_run(_: Viewer, run: PathRun) -> RunOut:
    """Read a run's status, progress and cost."""
    return RunOut.of(run)


@router.post("/runs/{run_id}/pause")
def pause_run(_: Editor, session: Db, run: PathRun) -> RunOut:
    """Pause a run. Calls in flight are still stored."""
    return RunOut.of(lifecycle.pause(session, run))


@router.post("/runs/{run_id}/resume")
def resume_run(_: Editor, session: Db, run: PathRun, changes: Resume | None = None) -> RunOut:
    """Resume a paused or failed run, optionally under a new spending cap."""
    return RunOut.of(lifecycle.resume(session, run, **(changes.model_dump(exclude_unset=True) if changes else {})))


@router.post("/runs/{run_id}/cancel")
def cancel_run(_: Editor, session: Db, run: PathRun) -> RunOut:
    """Stop a run for good. Its answers stay in the cache."""
    return RunOut.of(lifecycle.cancel(session, run))


@router.post("/runs/{run_id}/repeat", status_code=201)
def repeat_run(actor: Editor, session: Db, run: PathRun, changes: service.Repeat | None = None) -> RunOut:
    """Start a run on the same rows, with other questions, another model or afresh."""
    return RunOut.of(service.repeat(session, actor, run, changes or service.Repeat()))


@router.post("/runs/{run_id}/retry", status_code=201)
def retry_run(actor: Editor, session: Db, run: PathRun) -> RunOut:
    """Start a run that keeps this one's answers and asks only the unanswered rows."""
    return RunOut.of(service.retry(session, actor, run))


@router.post("/runs/{run_id}/rescore", status_code=201)
def rescore_run(actor: Editor, session: Db, run: PathRun) -> RunOut:
    """Start a run that scores this one's answers against the dataset's latest labels, with no call."""
    return RunOut.of(service.rescore(session, actor, run))


@router.get("/runs/{run_id}/report")
def read_report(
    _: Viewer,
    session: Db,
    run: PathRun,
    bins: Annotated[Bins, Query()] = 10,
    basis: Basis = "confidence",
    slice: Annotated[str | None, Query(description="`length` or `meta.<field>`")] = None,
) -> Report:
    """Report accuracy, calibration and risk-coverage; for an unfinished run, on the rows so far."""
    return report_of(session, run, bins, basis, slice)


@router.get("/runs/{run_id}/cache.jsonl", response_class=StreamingResponse)
def export_cache(_: Viewer, run: PathRun) -> StreamingResponse:
    """Export the run as a jev-eval cache."""
    return download(caches.cache_lines(run), f"run-{run.id}.jsonl", "application/x-ndjson")


@router.get("/runs/{run_id}/calibration.json")
def export_calibration(_: Viewer, session: Db, run: PathRun, bins: Annotated[Bins, Query()] = 10) -> dict[str, Any]:
    """Export the isotonic fit of each question, as jev-eval's calibration.json."""
    outcomes = outcomes_of(session, run)
    return calibration_file(outcomes.source, recalibrations(outcomes, bins))
