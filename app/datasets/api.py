from typing import Annotated

from fastapi import Form

from app.datasets import service
from app.datasets.lookup import ChosenVersion, PathDataset
from app.datasets.schemas import DatasetOut, SentFile
from app.kit.access import Editor, Viewer, api_router
from app.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.kit.lookup import Db, PathProject, project_of
from app.kit.paging import Page, Paged, page_of

router = api_router("Datasets")


@router.post("/projects/{slug}/datasets", status_code=201, max_body_size=MAX_UPLOAD_BYTES)
def create_dataset(
    actor: Editor, session: Db, project: PathProject, sent: SentFile, name: Annotated[Name | None, Form()] = None
) -> DatasetOut:
    """Create a dataset from JSONL, a JSON array, CSV, TSV or xlsx. All of the rows are stored, or none."""
    return DatasetOut.of(service.create_dataset(session, actor, project, sent.within(project), name))


@router.get("/projects/{slug}/datasets")
def list_datasets(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[DatasetOut]:
    """List a project's datasets, newest first."""
    return page_of(session, service.listed_datasets(project), window).map(DatasetOut.of)


@router.get("/datasets/{dataset_id}")
def read_dataset(_: Viewer, version: ChosenVersion) -> DatasetOut:
    """Read a dataset as of a version, or the latest."""
    return DatasetOut.of(version)


@router.post("/datasets/{dataset_id}/rows", status_code=201, max_body_size=MAX_UPLOAD_BYTES)
def append_rows(actor: Editor, session: Db, dataset: PathDataset, sent: SentFile) -> DatasetOut:
    """Add a file's rows to a dataset, as a new version."""
    return DatasetOut.of(service.append_rows(session, actor, dataset, sent.within(project_of(session, dataset))))
