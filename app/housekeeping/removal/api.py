from typing import Annotated

from fastapi import Query, Response

from app.core.db.tables.jobs import Job
from app.core.jobs.waiting import WhenDone, require_worker
from app.core.kit.access import Admin, Editor, api_router
from app.core.kit.lookup import Db, PathProject
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version
from app.data.datasets.schemas import DatasetOut
from app.housekeeping.removal import plans, service
from app.housekeeping.removal.plans import Deletion
from app.projects.api import ProjectOut
from app.runs.asking.lookup import PathRun
from app.runs.asking.schemas import RunOut

router = api_router("Renaming and deleting")


@router.patch("/projects/{slug}")
def rename_project(actor: Editor, session: Db, project: PathProject, new: service.Rename) -> ProjectOut:
    """Rename a project; its slug, and so its URLs, stay."""
    service.rename(session, actor, project, new)
    return ProjectOut.model_validate(project)


@router.get("/projects/{slug}/deletion")
def preview_project_deletion(_: Admin, session: Db, project: PathProject) -> Deletion:
    """Count what deleting a project would remove."""
    return plans.of_project(session, project)


@router.delete("/projects/{slug}", status_code=204)
def delete_project(
    actor: Admin,
    session: Db,
    project: PathProject,
    force: Annotated[bool, Query(description="Delete it even though a channel serves a revision.")] = False,
) -> WhenDone:
    """Delete a project and everything in it."""
    require_worker(session)
    return _when_gone(service.delete_project(session, actor, project, force=force))


@router.patch("/datasets/{dataset_id}")
def rename_dataset(actor: Editor, session: Db, dataset: PathDataset, new: service.Rename) -> DatasetOut:
    """Rename a dataset."""
    service.rename(session, actor, dataset, new)
    return DatasetOut.of(find_version(session, dataset))


@router.get("/datasets/{dataset_id}/deletion")
def preview_dataset_deletion(_: Editor, session: Db, dataset: PathDataset) -> Deletion:
    """Count what deleting a dataset would remove, and say what protects it."""
    return plans.of_dataset(session, dataset)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(actor: Editor, session: Db, dataset: PathDataset) -> WhenDone:
    """Delete a dataset, its text and its runs, unless a revision was published from one."""
    require_worker(session)
    return _when_gone(service.delete_dataset(session, actor, dataset))


@router.patch("/runs/{run_id}")
def rename_run(actor: Editor, session: Db, run: PathRun, new: service.Rename) -> RunOut:
    """Rename a run."""
    service.rename(session, actor, run, new)
    return RunOut.of(run)


@router.get("/runs/{run_id}/deletion")
def preview_run_deletion(_: Editor, session: Db, run: PathRun) -> Deletion:
    """Count what deleting a run would remove, and say what protects it."""
    return plans.of_run(session, run)


@router.delete("/runs/{run_id}", status_code=204)
def delete_run(actor: Editor, session: Db, run: PathRun) -> WhenDone:
    """Stop and delete a run, unless a revision was published from it; its answers stay in the cache."""
    require_worker(session)
    return _when_gone(service.delete_run(session, actor, run))


def _when_gone(job: Job) -> WhenDone:
    return WhenDone(job, lambda *_: Response(status_code=204))
