from typing import Any

from fastapi import Request, Response, UploadFile
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import WORKING, Job, JobState
from app.core.jobs import service as jobs
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, page_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed, text_of
from app.core.kit.lookup import Db, Id, project_of
from app.core.kit.render import redirect, render, with_choices
from app.core.kit.wording import count
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version, read_at
from app.data.datasets.sealed import shown_rows
from app.data.imports import staging
from app.data.imports.form import ImportForm, import_form
from app.data.imports.lookup import PathMerge
from app.data.imports.merging import MergeOrder, is_small, merge_labels, start_merge
from app.data.imports.schemas import MergeOut
from app.data.imports.service import plain_filename
from jevboard.errors import InputError

router = page_router()


@router.get("/datasets/{dataset_id}/merge")
def choose_labels(request: Request, _: Editor, dataset: PathDataset) -> Response:
    return render(request, "data/imports/merge_new.html", dataset=dataset)


@router.post("/datasets/{dataset_id}/merge", max_body_size=MAX_UPLOAD_BYTES)
def stage_labels(_: Editor, session: Db, dataset: PathDataset, file: UploadFile) -> Response:
    staged = staging.stage(session, project_of(session, dataset), file.file, plain_filename(file.filename), dataset)
    staged.merging = True
    return redirect(f"/merges/{staged.id}")


@router.get("/merges/{merge_id}")
def merge_page(request: Request, actor: Editor, session: Db, found: PathMerge) -> Response:
    """The preview, then the progress, then the way on to the dataset."""
    staged, job = found
    if job and job.state in WORKING:
        return render(request, "data/imports/progress.html", staged=staged, job=job)
    if request.headers.get("hx-source", "").endswith("#progress"):
        return Response(headers={"HX-Refresh": "true"})
    if staged is None:
        assert job
        return redirect(f"/datasets/{job.result['dataset_id']}", _told(MergeOut.model_validate(job.result)))
    form = import_form(session, staged, request.query_params, by_key=True)
    out, error = None, form.error
    if form.outline and not form.outline.asks:
        try:
            out = _preview(session, actor, form, job)
        except InputError as refusal:
            error = refusal
    response = render(request, "data/imports/merge_preview.html", error, **_context(session, form, out))
    response.status_code = 200
    return response


@router.post("/merges/{merge_id}")
def merge_file(request: Request, actor: Editor, session: Db, merge_id: Id, found: PathMerge, typed: Typed) -> Response:
    onward = with_choices(f"/merges/{merge_id}", typed)
    if (staged := found.staged) is None:
        return onward
    form = import_form(session, staged, typed, by_key=True)
    try:
        order = _order(form, dry_run=text_of(typed, "do") != "merge")
    except InputError as error:
        return render(request, "data/imports/merge_preview.html", error, **_context(session, form, None))
    if not staging.claim(session, staged):
        return onward
    assert form.dataset
    job = start_merge(session, actor, form.dataset, staging.path_of(staged), order, staged.id)
    if not is_small(session, form.dataset, staged.size):
        return onward
    return WhenDone(job, lambda *_: onward, lambda *_: onward, small=True)


def _order(form: ImportForm, *, dry_run: bool) -> MergeOrder:
    said = form.order().model_dump(include=set(MergeOrder.model_fields))
    return MergeOrder.model_validate(said | {"dry_run": dry_run})


def _preview(session: Session, actor: Actor, form: ImportForm, job: Job | None) -> MergeOut | None:
    """A small merge with no evident problem is tried at once. For any other, a job must have tried these choices."""
    order, dataset = _order(form, dry_run=True), form.dataset
    assert dataset
    if job and job.params | {"dry_run": True} == order.model_dump():
        if job.error and (failure := jobs.failure_of(job)):
            raise failure
        if job.state == JobState.DONE and job.result["version"] == dataset.version:
            return MergeOut.model_validate(job.result)
    if (form.outline and form.outline.problems) or not is_small(session, dataset, form.staged.size):
        return None
    with staging.open_file(staging.path_of(form.staged)) as file:
        return merge_labels(session, actor, dataset, file, order)


def _context(session: Session, form: ImportForm, out: MergeOut | None) -> dict[str, Any]:
    assert form.dataset
    latest = find_version(session, form.dataset)
    changed = read_at(session, latest, {one.position for one in out.changes} if out else ())
    rows = {row.position: row for row in shown_rows(session, latest, changed.values())}
    return form.context() | {"out": out, "rows": rows}


def _told(out: MergeOut) -> str:
    left = f" {count(out.unmatched, 'row')} of the file matched no row." if out.unmatched else ""
    if not out.changed:
        return f"No label changed, so there is no new version.{left}"
    return f"The labels of {count(out.changed, 'row')} changed, in version {out.version}.{left}"
