"""The list of runs, starting one, and steering it."""

from typing import Any

from fastapi import Request, Response
from starlette.datastructures import UploadFile

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import UNFINISHED
from app.core.jobs.status import worker_alive
from app.core.jobs.waiting import SMALL_BYTES, WhenDone
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.errors import Conflict, Refusal
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed, parse, validate
from app.core.kit.lookup import Db, PathProject, find
from app.core.kit.numbers import amount_as_typed, amount_in
from app.core.kit.paging import Paged, Window, page_of
from app.core.kit.render import onward, redirect, render, templates
from app.core.settings import settings
from app.data.datasets.rows import find_version
from app.data.datasets.service import offered_datasets
from app.data.datasets.summary import Labeling
from app.data.questions.service import listed_question_sets
from app.runs.asking import caches, lifecycle, models, service, waits
from app.runs.asking.details import has_labels
from app.runs.asking.estimate import estimate
from app.runs.asking.lists import RunList, history_of, listed_runs, rescored_lines
from app.runs.asking.lookup import PathRun
from app.runs.asking.notices import warnings_of
from app.runs.asking.schemas import NewRun, Repeat, Resume
from jevboard.errors import InputError

router = page_router()
templates.globals.update(
    run_warnings=warnings_of,
    run_history=history_of,
    rescored_lines=rescored_lines,
    is_demo=models.is_demo,
    has_labels=has_labels,
)
templates.globals.update(connections=lambda: settings().all_connections)
templates.globals.update(hold_on=waits.hold_on, cap_of=lifecycle.cap_of, amount_as_typed=amount_as_typed)

_CHOICES = 500


@router.get("/projects/{slug}/runs")
def runs_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    return _runs(request, session, project, window)


def _runs(request: Request, session: Db, project: Project, window: Window, error: InputError | None = None) -> Response:
    which = RunList.CURRENT if request.query_params.get("all") else RunList.EXPERIMENTS
    page = page_of(session, listed_runs(project, which), window)
    busy = any(run.status in UNFINISHED for run in page.items)
    held, worker = next(iter(waits.holds_on(session, page.items)), None), worker_alive(session)
    return render(
        request, "runs/asking/list.html", error, page=page, window=window, busy=busy, held=held, worker=worker
    )


@router.post("/projects/{slug}/runs", max_body_size=MAX_UPLOAD_BYTES)
def import_cache(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    def refused(session: Db, error: InputError) -> Response:
        request.state.project = shown = session.get_one(Project, project.id)
        return _runs(request, session, shown, Window(), error)

    if not isinstance(file := form.get("file"), UploadFile) or not file.filename:
        return refused(session, Refusal("Choose a cache file."))
    job = caches.start_import(session, actor, project, file.file, file.filename)
    if (file.size or 0) >= SMALL_BYTES:
        return redirect(f"/jobs/{job.id}")
    return WhenDone(job, lambda _, job: redirect(f"/runs/{job.result['run_id']}", "The cache is imported."), refused)


@router.get("/projects/{slug}/runs/new")
def new_run_page(request: Request, _: Editor, session: Db, project: PathProject) -> Response:
    return _new_run(request, session, project, request.query_params)


def _new_run(request: Request, session: Db, project: Project, typed: Any, error: InputError | None = None) -> Response:
    datasets = [version.dataset for version in offered_datasets(session, project)]
    question_sets = list(session.scalars(listed_question_sets(project).limit(_CHOICES)))
    inputs = counted = suggested = None
    texts_alone = False
    usual = models.usual_connection()
    if datasets and question_sets:
        newest = {"dataset_id": str(datasets[0].id), "connection": usual}
        try:
            new = parse(NewRun, newest | {name: value for name, value in typed.items() if value}, **_cap_in(typed))
            if "question_set_id" not in typed and not _has_questions(session, project, new):
                new.question_set_id = suggested = question_sets[0].id
            inputs = service.inputs_of(session, project, new)
            if "model" not in typed:  # the form has not been sent yet, so an empty box is nobody's choice
                texts_alone = Labeling(inputs.version, inputs.question_set).texts_alone
                new.unlabeled |= texts_alone
            counted = estimate(session, project, inputs, new)
        except InputError as refused:
            error = error or refused
    context: dict[str, Any] = {
        "datasets": datasets,
        "question_sets": question_sets,
        "suggested": suggested,
        "usual_connection": usual,
        "inputs": inputs,
        "texts_alone": texts_alone,
        "estimate": counted,
    }
    # A refused estimate is part of a page that was found, and is no failed request.
    return render(
        request,
        "runs/asking/new.html",
        error if request.method == "POST" else None,
        **context,
        trouble=error,
        can_call=counted and models.find_connection(counted.connection).can_call,
        hold=counted and waits.current_holds(session).get(counted.connection),
        worker=worker_alive(session),
    )


def _has_questions(session: Db, project: Project, new: NewRun) -> bool:
    dataset = find(session, Dataset, new.dataset_id, project)
    return find_version(session, dataset, new.version).question_set_id is not None


def _cap_in(form: Any) -> dict[str, float]:
    """Read the spending cap from a form. A blank field gives nothing, so that a cap that is there already stays."""
    cap = amount_in(form, "max_cost", "The spending cap")
    return {} if cap is None else {"max_cost": cap}


@router.post("/projects/{slug}/runs/new")
def start_run(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    try:
        run = service.start_run(session, actor, project, parse(NewRun, form, **_cap_in(form)))
    except InputError as error:
        return _new_run(request, session, project, form, error)
    return onward(request, project.slug, f"/runs/{run.id}")


@router.get("/runs/{run_id}/progress")
def progress(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    """Show the run's progress bar. Once the run has stopped, have the whole page drawn again."""
    if run.status not in UNFINISHED:
        return Response(status_code=204, headers={"HX-Refresh": "true"})
    stalled = waits.calls_jev(run) and run.connection in waits.stalled(session)
    return render(
        request, "runs/asking/progress.html", run=run, worker=worker_alive(session), stalled=stalled, polled=True
    )


@router.post("/runs/{run_id}/pause")
def pause(_: Editor, session: Db, run: PathRun) -> Response:
    return redirect(f"/runs/{lifecycle.pause(session, run).id}")


@router.post("/runs/{run_id}/resume")
def resume(request: Request, _: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    try:
        changes = validate(Resume, {"max_cost": None} if "no_cap" in form else _cap_in(form))
        lifecycle.resume(session, run, **changes.model_dump(exclude_unset=True))
    except InputError as error:
        too_low = Conflict(f"Type a cap above {lifecycle.cap_of(run)}, or resume with no cap.")
        shown = too_low if run.capped and isinstance(error, Conflict) else error
        return render(request, "runs/asking/resume.html", shown, run=run)
    return redirect(f"/runs/{run.id}")


@router.post("/runs/{run_id}/try-now")
def try_now(_: Editor, session: Db, run: PathRun) -> Response:
    if run.status in UNFINISHED:
        lifecycle.try_now(session, run)
    return redirect(f"/runs/{run.id}")


@router.post("/runs/{run_id}/cancel")
def cancel(_: Editor, session: Db, run: PathRun) -> Response:
    return redirect(
        f"/runs/{lifecycle.cancel(session, run).id}", "The run is cancelled. Its answers stay in the cache."
    )


@router.post("/runs/{run_id}/repeat")
def repeat(actor: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    return redirect(f"/runs/{service.repeat(session, actor, run, parse(Repeat, form, **_cap_in(form))).id}")


@router.post("/runs/{run_id}/retry")
def retry(actor: Editor, session: Db, run: PathRun) -> Response:
    return redirect(f"/runs/{service.retry(session, actor, run).id}")
