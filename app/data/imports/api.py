from typing import Annotated, BinaryIO

from fastapi import Form, Response
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import Job
from app.core.db.tables.projects import Project
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, api_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.core.kit.lookup import Db, PathProject, find, project_of
from app.core.kit.responses import AsciiJson, verbatim
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version
from app.data.datasets.schemas import DatasetOut
from app.data.imports.merging import MergeOrder
from app.data.imports.renaming import start_renaming
from app.data.imports.schemas import AddOptions, MergeOut, PreviewOut, Renamed, Renaming, SentFile
from app.data.imports.service import ImportOrder
from app.data.imports.staging import start_unstaged

router = api_router("Datasets")


@router.post("/projects/{slug}/datasets", status_code=201, max_body_size=MAX_UPLOAD_BYTES, response_model=DatasetOut)
def create_dataset(
    actor: Editor, session: Db, project: PathProject, sent: SentFile, name: Annotated[Name | None, Form()] = None
) -> Response:
    """Create a dataset from JSON, JSONL, CSV, a workbook or Parquet. All of the rows are stored, or none."""
    return _import(session, actor, project, sent.file, ImportOrder(**sent.reading(project), name=name))


@router.post("/projects/{slug}/datasets/preview", max_body_size=MAX_UPLOAD_BYTES, response_model=PreviewOut)
def preview_dataset(_: Editor, project: PathProject, sent: SentFile) -> AsciiJson:
    """See how a file would be read: its layout, its mapping and its first rows. Nothing is stored."""
    return verbatim(PreviewOut.of(sent.opened(project)))


@router.post("/datasets/{dataset_id}/rows", status_code=201, max_body_size=MAX_UPLOAD_BYTES, response_model=DatasetOut)
def append_rows(
    actor: Editor, session: Db, dataset: PathDataset, sent: SentFile, add_options: AddOptions = False
) -> Response:
    """Add a file's rows to a dataset, as a new version. Their labels must fit the questions that are in use."""
    project = project_of(session, dataset)
    order = ImportOrder(**sent.reading(project), dataset_id=dataset.id, add_options=add_options)
    return _import(session, actor, project, sent.file, order)


@router.post("/datasets/{dataset_id}/labels", status_code=201, max_body_size=MAX_UPLOAD_BYTES, response_model=MergeOut)
def merge_labels(
    actor: Editor,
    session: Db,
    dataset: PathDataset,
    sent: SentFile,
    add_options: AddOptions = False,
    dry_run: Annotated[bool, Form(description="Answer 200 with what would change, and store nothing.")] = False,
) -> Response:
    """Merge a file's labels into the dataset's rows, which match by the mapping's `key`, or else by state."""
    project = project_of(session, dataset)
    order = MergeOrder(**sent.reading(project), dataset_id=dataset.id, add_options=add_options, dry_run=dry_run)
    job = start_unstaged(session, actor, project, sent.file, order)
    return WhenDone(job, lambda _, job: verbatim(MergeOut.model_validate(job.result), 200 if dry_run else 201))


@router.post("/datasets/{dataset_id}/options", status_code=201, response_model=Renamed)
def rename_options(actor: Editor, session: Db, dataset: PathDataset, order: Renaming) -> WhenDone:
    """Rename or merge a Choice's options, as a new question set. The labels follow, in a new version."""
    job = start_renaming(session, actor, dataset, order)
    return WhenDone(job, lambda _, job: verbatim(Renamed.model_validate(job.result), 201))


def _import(session: Session, actor: Actor, project: Project, file: BinaryIO, order: ImportOrder) -> Response:
    def answer(session: Session, job: Job) -> Response:
        dataset = find(session, Dataset, job.result["dataset_id"], actor)
        return verbatim(DatasetOut.of(find_version(session, dataset, job.result["version"])), 201)

    return WhenDone(start_unstaged(session, actor, project, file, order), answer)
