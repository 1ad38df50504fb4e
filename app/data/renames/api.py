from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, api_router
from app.core.kit.lookup import Db
from app.core.kit.responses import verbatim
from app.data.datasets.lookup import PathDataset
from app.data.merges.service import is_small
from app.data.renames.schemas import Renamed, Renaming
from app.data.renames.service import start_renaming

router = api_router("Wordings")


@router.post("/datasets/{dataset_id}/options", status_code=201, response_model=Renamed)
def rename_options(actor: Editor, session: Db, dataset: PathDataset, order: Renaming) -> WhenDone:
    """Rename or merge a Choice's options, as a new question set. The labels follow, in a new version."""
    job = start_renaming(session, actor, dataset, order)
    small = is_small(session, dataset, 0)
    return WhenDone(job, lambda _, job: verbatim(Renamed.model_validate(job.result), 201), small=small)
