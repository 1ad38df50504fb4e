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
from app.data.imports.schemas import AddOptions, PreviewOut, SentFile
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
