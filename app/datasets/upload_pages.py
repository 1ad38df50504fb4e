from urllib.parse import urlencode

from fastapi import BackgroundTasks, Request, Response, UploadFile
from sqlalchemy.orm import Session

from app.datasets import importing, staging
from app.datasets.import_form import import_form
from app.datasets.lookup import PathDataset, PathStagedFile
from app.datasets.service import plain_filename
from app.db.tables.base import now
from app.db.tables.datasets import Dataset
from app.db.tables.projects import Project
from app.kit.access import Editor, page_router
from app.kit.inputs import MAX_UPLOAD_BYTES, Typed, text_of
from app.kit.lookup import Db, PathProject, project_of
from app.kit.render import redirect, render
from app.kit.wording import count
from jevboard.errors import InputError

router = page_router()

# A file up to this size is imported before the page answers.
QUICK_BYTES = 2**19


@router.get("/projects/{slug}/datasets/new")
def choose_file(request: Request, _: Editor, project: PathProject) -> Response:
    return render(request, "datasets/new.html", dataset=None)


@router.get("/datasets/{dataset_id}/add")
def choose_more_rows(request: Request, _: Editor, dataset: PathDataset) -> Response:
    return render(request, "datasets/new.html", dataset=dataset)


@router.post("/projects/{slug}/datasets/new", max_body_size=MAX_UPLOAD_BYTES)
def stage_file(_: Editor, session: Db, project: PathProject, file: UploadFile) -> Response:
    return _stage(session, project, file, None)


@router.post("/datasets/{dataset_id}/add", max_body_size=MAX_UPLOAD_BYTES)
def stage_more_rows(_: Editor, session: Db, dataset: PathDataset, file: UploadFile) -> Response:
    return _stage(session, project_of(session, dataset), file, dataset)


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, _: Editor, session: Db, staged: PathStagedFile) -> Response:
    """The preview, then the progress, then the way on to the dataset."""
    if staging.is_working(staged):
        seconds = (now() - staged.status_at).total_seconds()
        rate = staged.rows_done / seconds if seconds > 1 else None
        return render(request, "datasets/progress.html", staged=staged, rate=rate)
    if request.headers.get("hx-source", "").endswith("#progress"):
        return Response(headers={"HX-Refresh": "true"})
    if staged.status == "done":
        return redirect(f"/datasets/{staged.dataset_id}", f"Imported {count(staged.rows_done, 'row')}.")
    form = import_form(session, staged, request.query_params)
    # Once a choice has been changed, what the last import stumbled on may no longer hold.
    error = form.error or (None if "hx-request" in request.headers else importing.failure_of(staged))
    response = render(request, "datasets/preview.html", error, **form.context())
    response.status_code = 200
    return response


@router.post("/uploads/{upload_id}")
def import_file(
    request: Request, actor: Editor, session: Db, staged: PathStagedFile, typed: Typed, later: BackgroundTasks
) -> Response:
    if staged.status != "done" and not staging.is_working(staged):
        form = import_form(session, staged, typed)
        try:
            order = form.order()
        except InputError as error:
            return render(request, "datasets/preview.html", error, **form.context())
        if importing.claim(session, staged):
            if staged.size <= QUICK_BYTES:
                importing.run_import(staged.id, actor, order)
            else:
                later.add_task(importing.run_import, staged.id, actor, order)
    # The choices stay in the address, so that they are still there if the file is refused.
    response = redirect(f"/uploads/{staged.id}")
    response.headers["location"] += "?" + urlencode({name: text_of(typed, name) for name in typed}, errors="replace")
    return response


@router.post("/uploads/{upload_id}/cancel")
def cancel_upload(_: Editor, session: Db, staged: PathStagedFile) -> Response:
    home = f"/projects/{project_of(session, staged).slug}/datasets/new"
    back = home if staged.dataset_id is None else f"/datasets/{staged.dataset_id}/add"
    notice = f"{staged.filename} was discarded, and nothing of it is stored."
    staging.cancel(session, staged)
    return redirect(back, notice)


def _stage(session: Session, project: Project, file: UploadFile, dataset: Dataset | None) -> Response:
    staged = staging.stage(session, project, file.file, plain_filename(file.filename), dataset)
    return redirect(f"/uploads/{staged.id}")
