from collections.abc import Callable

from fastapi import Request, Response
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import Job
from app.core.db.tables.projects import Project
from app.core.jobs.waiting import WhenDone, has_worker
from app.core.kit.access import Admin, Editor, Viewer, page_router
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject
from app.core.kit.render import redirect, render
from app.data.datasets.lookup import PathDataset
from app.housekeeping.removal import plans, service
from app.housekeeping.removal.service import Removable, noun_of
from app.runs.asking.lookup import PathRun
from jevboard.errors import InputError

router = page_router()


@router.get("/projects/{slug}/settings")
def project_settings(request: Request, _: Viewer, session: Db, project: PathProject) -> Response:
    return _settings(request, session, project)


@router.post("/projects/{slug}/settings")
def rename_project(request: Request, actor: Editor, session: Db, project: PathProject, form: Typed) -> Response:
    return _rename(request, session, actor, project, form)


@router.post("/projects/{slug}/delete")
def delete_project(request: Request, actor: Admin, session: Db, project: PathProject, form: Typed) -> Response:
    def delete() -> Job:
        if text_of(form, "slug").strip() != project.slug:
            raise InputError(f"Nothing was deleted. Type {project.slug} to confirm.")
        return service.delete_project(session, actor, project, force=True)

    return _delete(request, session, project, delete, "/")


@router.get("/datasets/{dataset_id}/settings")
def dataset_settings(request: Request, _: Editor, session: Db, dataset: PathDataset) -> Response:
    return _settings(request, session, dataset)


@router.post("/datasets/{dataset_id}/settings")
def rename_dataset(request: Request, actor: Editor, session: Db, dataset: PathDataset, form: Typed) -> Response:
    return _rename(request, session, actor, dataset, form)


@router.post("/datasets/{dataset_id}/delete")
def delete_dataset(request: Request, actor: Editor, session: Db, dataset: PathDataset) -> Response:
    listed = f"/projects/{request.state.project.slug}/datasets"
    return _delete(request, session, dataset, lambda: service.delete_dataset(session, actor, dataset), listed)


@router.get("/runs/{run_id}/settings")
def run_settings(request: Request, _: Editor, session: Db, run: PathRun) -> Response:
    return _settings(request, session, run)


@router.post("/runs/{run_id}/settings")
def rename_run(request: Request, actor: Editor, session: Db, run: PathRun, form: Typed) -> Response:
    return _rename(request, session, actor, run, form)


@router.post("/runs/{run_id}/delete")
def delete_run(request: Request, actor: Editor, session: Db, run: PathRun) -> Response:
    listed = f"/projects/{request.state.project.slug}/runs"
    return _delete(request, session, run, lambda: service.delete_run(session, actor, run), listed)


def _path(record: Removable) -> str:
    return f"/projects/{record.slug}" if isinstance(record, Project) else f"/{noun_of(record)}s/{record.id}"


def _settings(request: Request, session: Session, record: Removable, error: InputError | None = None) -> Response:
    if isinstance(error, NotFound):
        raise error
    if isinstance(record, Project):
        plan = plans.of_project(session, record)
    elif isinstance(record, Dataset):
        plan = plans.of_dataset(session, record)
    else:
        plan = plans.of_run(session, record)
    noun = noun_of(record)
    return render(request, f"housekeeping/removal/{noun}.html", error, path=_path(record), plan=plan, **{noun: record})


def _rename(request: Request, session: Session, actor: Actor, record: Removable, form: FormData) -> Response:
    try:
        service.rename(session, actor, record, parse(service.Rename, form))
    except InputError as error:
        return _settings(request, session, record, error)
    return redirect(_path(record) + "/settings", "Renamed.")


def _delete(request: Request, session: Session, record: Removable, delete: Callable[[], Job], then: str) -> Response:
    notice = f"Deleted the {noun_of(record)} {record.name}."
    try:
        job = delete()
    except InputError as error:
        request.state.form = None  # it has no name, and the page's other form would show an empty one
        return _settings(request, session, record, error)
    if service.is_small(job) and has_worker(session):
        return WhenDone(job, lambda *_: redirect(then, notice))
    return redirect(f"/jobs/{job.id}")
