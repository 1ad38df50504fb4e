from typing import Annotated

from fastapi import Form, Response
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Job
from app.core.jobs import files
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, api_router
from app.core.kit.inputs import MAX_UPLOAD_BYTES
from app.core.kit.lookup import Db, project_of
from app.core.kit.responses import verbatim
from app.data.datasets.lookup import PathDataset
from app.data.imports.schemas import AddOptions, SentFile
from app.data.merges.schemas import MergeOut
from app.data.merges.service import MergeOrder, is_small, start_merge

router = api_router("Datasets")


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
