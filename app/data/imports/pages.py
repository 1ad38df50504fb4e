from fastapi import Request, Response, UploadFile
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.jobs import WORKING, JobState
from app.core.db.tables.projects import Project
from app.core.jobs import service as jobs
from app.core.jobs.waiting import SMALL_BYTES, WhenDone
from app.core.kit.access import Editor, page_router
from app.core.kit.errors import Conflict
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed
from app.core.kit.lookup import Db, Id, PathProject, project_of
from app.core.kit.render import redirect, render, with_choices
from app.core.kit.wording import count
from app.data.datasets.lookup import PathDataset
from app.data.imports import staging, uploads
from app.data.imports.form import ImportForm, import_form
from app.data.imports.lookup import PathImport
from app.data.imports.service import import_staged, plain_filename
from jevboard.errors import InputError

router = page_router()


@router.get("/projects/{slug}/datasets/new")
def choose_file(request: Request, _: Editor, project: PathProject) -> Response:
    return render(request, "data/imports/new.html", dataset=None)


@router.get("/datasets/{dataset_id}/add")
def choose_more_rows(request: Request, _: Editor, dataset: PathDataset) -> Response:
    return render(request, "data/imports/new.html", dataset=dataset)


@router.post("/projects/{slug}/datasets/new", max_body_size=MAX_UPLOAD_BYTES)
def stage_file(_: Editor, session: Db, project: PathProject, file: UploadFile) -> Response:
    return _stage(session, project, file, None)


@router.post("/datasets/{dataset_id}/add", max_body_size=MAX_UPLOAD_BYTES)
def stage_more_rows(_: Editor, session: Db, dataset: PathDataset, file: UploadFile) -> Response:
    return _stage(session, project_of(session, dataset), file, dataset)


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, _: Editor, session: Db, found: PathImport) -> Response:
    """The preview, then the progress, then the way on to the dataset."""
    staged, job = found
    if job and job.state in WORKING:
        return render(request, "data/imports/progress.html", staged=staged, job=job)
    if request.headers.get("hx-source", "").endswith("#progress"):
        return Response(headers={"HX-Refresh": "true"})
    if job and job.state == JobState.DONE:
        return redirect(f"/datasets/{job.result['dataset_id']}", f"Imported {count(job.done, 'row')}.")
    assert staged
    if staged.merging:
        return redirect(f"/merges/{staged.id}")
    form = import_form(session, staged, request.query_params)
    # Once a choice has been changed, what the last import stumbled on may no longer hold.
    error = form.error or (jobs.failure_of(job) if job and "hx-request" not in request.headers else None)
    response = _preview(request, session, form, error)
    response.status_code = 200
    return response


@router.post("/uploads/{upload_id}")
def import_file(
    request: Request, actor: Editor, session: Db, upload_id: Id, found: PathImport, typed: Typed
) -> Response:
    onward = with_choices(f"/uploads/{upload_id}", typed)
    if found.staged is None:
        return onward
    form = import_form(session, found.staged, typed)
    try:
        order = form.order()
    except InputError as error:
        return _preview(request, session, form, error)
    job = import_staged(session, actor, found.staged, order)
    if job is None or found.staged.size > SMALL_BYTES:
        return onward
    return WhenDone(job, lambda *_: onward, lambda *_: onward, small=True)


@router.post("/uploads/{upload_id}/cancel")
def cancel_upload(_: Editor, session: Db, found: PathImport) -> Response:
    """An import that is under way stops when it next saves, and stores nothing."""
    staged = found.staged
    if staged is None or not staging.forget(session, StagedFile.id == staged.id):
        raise Conflict("The file has been imported already.")
    jobs.cancel(session, staging.jobs_on(staged))
    home = f"/projects/{project_of(session, staged).slug}/datasets/new"
    back = (
        home if staged.dataset_id is None else f"/datasets/{staged.dataset_id}/{'merge' if staged.merging else 'add'}"
    )
    return redirect(back, f"{staged.filename} was discarded, and nothing of it is stored.")


def _preview(request: Request, session: Session, form: ImportForm, error: InputError | None) -> Response:
    states = [row.state for row in form.outline.preview.rows] if form.outline else []
    known = uploads.known_among(session, form.dataset, states) if form.dataset else 0
    return render(request, "data/imports/preview.html", error, known=known, **form.context())


def _stage(session: Session, project: Project, file: UploadFile, dataset: Dataset | None) -> Response:
    staged = staging.stage(session, project, file.file, plain_filename(file.filename), dataset)
    return redirect(f"/uploads/{staged.id}")
