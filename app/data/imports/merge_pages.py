"""The pages that merge a file's labels into a dataset. The preview shows what would change."""

from functools import partial
from typing import Any

from fastapi import Request, Response, UploadFile
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Job, JobKind, JobState
from app.core.kit.access import Editor, page_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Typed, text_of
from app.core.kit.lookup import Db, Id, project_of
from app.core.kit.render import redirect, render
from app.core.kit.wording import count
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version, read_at
from app.data.datasets.sealed import shown_rows
from app.data.imports import staging
from app.data.imports.flow import Flow
from app.data.imports.form import ImportForm, import_form
from app.data.imports.merging import MergeOrder, merge_labels
from app.data.imports.schemas import MergeOut
from jevboard.errors import InputError

router = page_router()


def _order(form: ImportForm) -> MergeOrder:
    """Make the order a dry run, unless the button that merges was pressed."""
    return MergeOrder.model_validate(form.order().model_dump() | {"dry_run": text_of(form.choices, "do") != "merge"})


def _changes(session: Session, actor: Actor, form: ImportForm, job: Job | None) -> dict[str, Any]:
    assert form.dataset
    try:
        out = _dry_run(session, actor, form, job)
    except InputError as error:
        return {"out": None, "error": error}
    latest = find_version(session, form.dataset)
    changed = read_at(session, latest, {one.position for one in out.changes} if out else ())
    return {"out": out, "rows": {row.position: row for row in shown_rows(session, latest, changed.values())}}


def _dry_run(session: Session, actor: Actor, form: ImportForm, job: Job | None) -> MergeOut | None:
    """Find what the merge would change. A small one with no evident problem is tried here; any other needs the job."""
    assert form.dataset
    if form.outline is None or form.outline.asks or (job and job.error):
        return None
    if job and job.state == JobState.DONE and job.result["version"] == form.dataset.version:
        return MergeOut.model_validate(job.result)
    if form.outline.problems or not form.is_small(session):
        return None
    with staging.open_staged(form.staged) as file:
        return merge_labels(session, actor, form.dataset, file, _order(form).model_copy(update={"dry_run": True}))


def _open_dataset(job: Job) -> Response:
    out = MergeOut.model_validate(job.result)
    notice = f"The labels of {count(out.changed, 'row')} changed, in version {out.version}."
    if not out.changed:
        notice = "No label changed, so there is no new version."
    if out.unmatched:
        notice += f" {count(out.unmatched, 'row')} of the file matched no row."
    return redirect(f"/datasets/{out.dataset_id}", notice)


_read = partial(import_form, by_key=True)
_FLOW = Flow(JobKind.LABEL_MERGE, "data/imports/merge_preview.html", _read, _order, _changes, _open_dataset)


@router.get("/datasets/{dataset_id}/merge")
def choose_labels(request: Request, _: Editor, dataset: PathDataset) -> Response:
    return render(request, "data/imports/merge_new.html", dataset=dataset)


@router.post("/datasets/{dataset_id}/merge", max_body_size=MAX_UPLOAD_BYTES)
def stage_labels(_: Editor, session: Db, dataset: PathDataset, file: UploadFile) -> Response:
    return _FLOW.stage(session, project_of(session, dataset), file, dataset)


@router.get("/merges/{merge_id}")
def merge_page(request: Request, _: Editor, session: Db, merge_id: Id) -> Response:
    return _FLOW.show(request, session, merge_id)


@router.post("/merges/{merge_id}")
def merge_file(request: Request, _: Editor, session: Db, merge_id: Id, typed: Typed) -> Response:
    return _FLOW.confirm(request, session, merge_id, typed)
