"""The pages that import a file's rows, and the route that discards any staged file."""

from dataclasses import replace
from typing import Any

from fastapi import Request, Response, UploadFile
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import Project
from app.core.kit.access import Editor, page_router
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed
from app.core.kit.lookup import Db, Id, PathProject, project_of
from app.core.kit.render import onward, redirect, render
from app.core.kit.wording import count
from app.data.datasets.lookup import PathDataset
from app.data.imports import staging, uploads
from app.data.imports.flow import Flow, find_staged
from app.data.imports.form import ImportForm, import_form

router = page_router()


def _known_rows(session: Session, _: Actor, form: ImportForm, __: Job | None) -> dict[str, Any]:
    states = [row.state for row in form.outline.preview.rows] if form.outline else []
    return {"known": uploads.known_among(session, form.dataset, states) if form.dataset else 0}


def _imported(job: Job) -> str:
    return f"Imported {count(job.done, 'row')}."


def _open_dataset(job: Job) -> Response:
    return redirect(f"/datasets/{job.result['dataset_id']}", _imported(job))


_FLOW = Flow(
    JobKind.DATASET_IMPORT, "data/imports/preview.html", import_form, ImportForm.order, _known_rows, _open_dataset
)


@router.get("/projects/{slug}/datasets/new")
def choose_file(request: Request, _: Editor, project: PathProject) -> Response:
    return render(request, "data/imports/new.html", dataset=None)


@router.get("/datasets/{dataset_id}/add")
def choose_more_rows(request: Request, _: Editor, dataset: PathDataset) -> Response:
    return render(request, "data/imports/new.html", dataset=dataset)


@router.post("/projects/{slug}/datasets/new", max_body_size=MAX_UPLOAD_BYTES)
def stage_file(_: Editor, session: Db, project: PathProject, file: UploadFile, guided: str | None = None) -> Response:
    return _FLOW.stage(session, project, file, guided=guided)


@router.post("/datasets/{dataset_id}/add", max_body_size=MAX_UPLOAD_BYTES)
def stage_more_rows(
    _: Editor, session: Db, dataset: PathDataset, file: UploadFile, guided: str | None = None
) -> Response:
    return _FLOW.stage(session, project_of(session, dataset), file, dataset, guided=guided)


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, _: Editor, session: Db, upload_id: Id) -> Response:
    def back_to_the_guide(job: Job) -> Response:
        return redirect(f"/projects/{session.get_one(Project, job.project_id).slug}", _imported(job))

    flow = replace(_FLOW, result=back_to_the_guide) if request.query_params.get("guided") else _FLOW
    return flow.show(request, session, upload_id)


@router.post("/uploads/{upload_id}")
def import_file(request: Request, _: Editor, session: Db, upload_id: Id, typed: Typed) -> Response:
    return _FLOW.confirm(request, session, upload_id, typed)


@router.post("/uploads/{upload_id}/cancel")
def cancel_upload(request: Request, _: Editor, session: Db, upload_id: Id) -> Response:
    """Discard a staged file of any purpose, and go back to the page on which it was chosen."""
    staged = find_staged(request, session, upload_id)[0]
    if staged is None or not staging.discard(session, staged):
        raise Conflict("The file has been imported already.")
    slug = project_of(session, staged).slug
    notice = f"{staged.filename} was discarded, and nothing of it is stored."
    if staged.purpose == JobKind.BASELINE_IMPORT:
        return redirect(f"/projects/{slug}/baselines/new", notice, mode="upload")
    if staged.dataset_id is None:
        return onward(request, slug, f"/projects/{slug}/datasets/new", notice)
    page = "merge" if staged.purpose == JobKind.LABEL_MERGE else "add"
    return onward(request, slug, f"/datasets/{staged.dataset_id}/{page}", notice)
