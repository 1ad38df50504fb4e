from typing import Annotated

from fastapi import Form, UploadFile
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import selectinload

from app.core.db.tables.runs import Run
from app.core.jobs.exports import download
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import verbatim
from app.core.settings import settings
from app.runs.asking import caches, lifecycle, service
from app.runs.asking.details import require_labels
from app.runs.asking.estimate import Estimate, estimate
from app.runs.asking.lists import RunList, listed_runs
from app.runs.asking.lookup import PathRun
from app.runs.asking.schemas import ConnectionOut, NewRun, Repeat, Resume, RunOut

router = api_router("Runs")


@router.get("/connections")
def list_connections(_: Viewer, window: Paged) -> Page[ConnectionOut]:
    """List the connections that runs, monitors and trials can choose. No key or header is included."""
    known = [ConnectionOut.model_validate(one) for one in settings().all_connections.values()]
    return Page(known[window.offset :][: window.limit], len(known))


@router.post("/projects/{slug}/runs", status_code=201)
def start_run(actor: Editor, session: Db, project: PathProject, new: NewRun) -> RunOut:
    """Start a run. A label that does not fit refuses it before any call."""
    return RunOut.of(service.start_run(session, actor, project, new))


@router.post("/projects/{slug}/runs/estimate")
def estimate_run(_: Viewer, session: Db, project: PathProject, new: NewRun) -> Estimate:
    """Count the calls that a run would make and estimate their cost, without starting it."""
    return estimate(session, project, service.inputs_of(session, project, new), new)


@router.post("/projects/{slug}/runs/import", status_code=201, response_model=RunOut, max_body_size=MAX_UPLOAD_BYTES)
def import_run(
    actor: Editor, session: Db, project: PathProject, file: UploadFile, name: Annotated[Name | None, Form()] = None
) -> WhenDone:
    """Import a jev-eval cache, plain or gzip, as a finished run."""
    job = caches.start_import(session, actor, project, file.file, name or file.filename)
    return WhenDone(
        job,
        lambda session, job: verbatim(RunOut.of(session.get_one(Run, job.result["run_id"])), 201),
    )


@router.get("/projects/{slug}/runs")
def list_runs(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[RunOut]:
    """List a project's runs, newest first."""
    page = page_of(session, listed_runs(project, RunList.ALL).options(selectinload(Run.dataset_version)), window)
    return Page(RunOut.of_each(session, page.items), page.total)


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


@router.post("/runs/{run_id}/try-now")
def try_run_now(_: Editor, session: Db, run: PathRun) -> RunOut:
    """End the wait that Jev asked for with Retry-After, for every run of this one's connection."""
    return RunOut.of(lifecycle.try_now(session, run))


@router.post("/runs/{run_id}/cancel")
def cancel_run(_: Editor, session: Db, run: PathRun) -> RunOut:
    """Stop a run for good. Its answers stay in the cache."""
    return RunOut.of(lifecycle.cancel(session, run))


@router.post("/runs/{run_id}/repeat", status_code=201)
def repeat_run(actor: Editor, session: Db, run: PathRun, changes: Repeat | None = None) -> RunOut:
    """Start a run on the same rows, with other questions, model or connection, or afresh. It has the same cap."""
    return RunOut.of(service.repeat(session, actor, run, changes or Repeat()))


@router.post("/runs/{run_id}/retry", status_code=201)
def retry_run(actor: Editor, session: Db, run: PathRun) -> RunOut:
    """Start a run that keeps this one's answers and asks only the unanswered rows."""
    return RunOut.of(service.retry(session, actor, run))


@router.get("/runs/{run_id}/cache.jsonl", response_class=StreamingResponse)
def export_cache(actor: Viewer, session: Db, run: PathRun) -> StreamingResponse:
    """Export the run as a jev-eval cache, which holds only the answers that have a label."""
    require_labels(run, "A jev-eval cache")
    return download(
        session, actor, "cache", run, f"run-{run.id}.jsonl", run.rows_done, run_id=run.id, dataset_id=run.dataset_id
    )
