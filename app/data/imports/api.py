from dataclasses import replace
from typing import Annotated

from fastapi import Form, Response
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import Job
from app.core.db.tables.projects import Project
from app.core.jobs import files
from app.core.jobs.waiting import SMALL_BYTES, WhenDone
from app.core.kit.access import Editor, api_router
from app.core.kit.actors import Actor
from app.core.kit.inputs import MAX_UPLOAD_BYTES, Name
from app.core.kit.lookup import Db, PathProject, find, project_of
from app.core.kit.responses import AsciiJson, verbatim
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version
from app.data.datasets.schemas import DatasetOut
from app.data.imports.merging import MergeOrder, is_small, start_merge
from app.data.imports.renaming import start_renaming
from app.data.imports.schemas import AddOptions, MergeOut, PreviewOut, Renamed, Renaming, SentFile
from app.data.imports.service import ImportOrder, Incoming, start_import
from jevboard.formats.labeled import preview

router = api_router("Datasets")


@router.post("/projects/{slug}/datasets", status_code=201, max_body_size=MAX_UPLOAD_BYTES, response_model=DatasetOut)
def create_dataset(
    actor: Editor, session: Db, project: PathProject, sent: SentFile, name: Annotated[Name | None, Form()] = None
) -> Response:
    """Create a dataset from JSON, JSONL, CSV, a workbook or Parquet. All of the rows are stored, or none."""
    return _imported(session, actor, project, sent.within(project), name=name)


@router.post("/projects/{slug}/datasets/preview", max_body_size=MAX_UPLOAD_BYTES, response_model=PreviewOut)
def preview_dataset(_: Editor, project: PathProject, sent: SentFile) -> AsciiJson:
    """See how a file would be read: its layout, its mapping and its first rows. Nothing is stored."""
    incoming = sent.within(project)
    return verbatim(
        PreviewOut.model_validate(preview(incoming.file, incoming.questions, incoming.mapping, incoming.filename))
    )


@router.post("/datasets/{dataset_id}/rows", status_code=201, max_body_size=MAX_UPLOAD_BYTES, response_model=DatasetOut)
def append_rows(
    actor: Editor, session: Db, dataset: PathDataset, sent: SentFile, add_options: AddOptions = False
) -> Response:
    """Add a file's rows to a dataset, as a new version. Their labels must fit the questions that are in use."""
    project = project_of(session, dataset)
    return _imported(
        session, actor, project, replace(sent.within(project), add_options=add_options), dataset_id=dataset.id
    )


def _imported(
    session: Session,
    actor: Actor,
    project: Project,
    incoming: Incoming,
    name: str | None = None,
    dataset_id: int | None = None,
) -> Response:
    order = ImportOrder(filename=incoming.filename, mapping=incoming.mapping, name=name, dataset_id=dataset_id)
    order.question_set_id = incoming.question_set.id if incoming.question_set else None
    order.add_options = incoming.add_options
    file = files.keep(incoming.file)
    small = file.stat().st_size <= SMALL_BYTES

    def answer(session: Session, job: Job) -> Response:
        dataset = find(session, Dataset, job.result["dataset_id"], actor)
        return verbatim(DatasetOut.of(find_version(session, dataset, job.result["version"])), 201)

    return WhenDone(start_import(session, actor, project.id, file, order), answer, small=small)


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
    incoming = sent.within(project_of(session, dataset))
    order = MergeOrder(
        dataset_id=dataset.id,
        filename=incoming.filename,
        mapping=incoming.mapping,
        question_set_id=incoming.question_set.id if incoming.question_set else None,
        add_options=add_options,
        dry_run=dry_run,
    )
    file = files.keep(incoming.file)
    small = is_small(session, dataset, file.stat().st_size)

    def answer(_: Session, job: Job) -> Response:
        return verbatim(MergeOut.model_validate(job.result), 200 if dry_run else 201)

    return WhenDone(start_merge(session, actor, dataset, file, order), answer, small=small)


@router.post("/datasets/{dataset_id}/options", status_code=201, response_model=Renamed)
def rename_options(actor: Editor, session: Db, dataset: PathDataset, order: Renaming) -> WhenDone:
    """Rename or merge a Choice's options, as a new question set. The labels follow, in a new version."""
    job = start_renaming(session, actor, dataset, order)
    small = is_small(session, dataset, 0)
    return WhenDone(job, lambda _, job: verbatim(Renamed.model_validate(job.result), 201), small=small)
