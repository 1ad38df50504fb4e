from fastapi import Response

from app.core.kit.access import Admin, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import verbatim
from app.data.datasets.lookup import PathDataset
from app.housekeeping.erasure import expiry, service
from app.housekeeping.erasure.expiry import TextRetention
from app.housekeeping.erasure.lookup import PathErasure
from app.housekeeping.erasure.schemas import ErasureOut, NewErasure, Preview

router = api_router("Erasure")


@router.post(
    "/projects/{slug}/erasures", status_code=201, response_model=ErasureOut, responses={200: {"model": Preview}}
)
def erase(actor: Admin, session: Db, project: PathProject, new: NewErasure) -> ErasureOut | Response:
    """Start erasing the rows and decisions that match. With `dry_run`, answer 200 with a preview instead."""
    if new.dry_run:
        return verbatim(service.preview(session, actor, project, new))
    return ErasureOut.model_validate(service.erase(session, actor, project, new))


@router.get("/projects/{slug}/erasures")
def list_erasures(_: Admin, session: Db, project: PathProject, window: Paged) -> Page[ErasureOut]:
    """List a project's erasures, newest first. None says what it looked for."""
    return page_of(session, service.listed(project), window).map(ErasureOut.model_validate)


@router.get("/erasures/{erasure_id}")
def read_erasure(_: Admin, erasure: PathErasure) -> ErasureOut:
    """Read an erasure. The text is gone once its status is `done`."""
    return ErasureOut.model_validate(erasure)


@router.post("/datasets/{dataset_id}/erasures", status_code=201)
def empty_dataset(actor: Admin, session: Db, dataset: PathDataset) -> ErasureOut:
    """Start erasing the state and meta of all of a dataset's rows. Its labels, runs and revisions stay."""
    return ErasureOut.model_validate(service.empty(session, actor, dataset))


@router.get("/projects/{slug}/text-retention")
def read_text_retention(_: Viewer, project: PathProject) -> TextRetention:
    """Say for how long a project's decisions keep their text."""
    return TextRetention.model_validate(project)


@router.put("/projects/{slug}/text-retention")
def set_text_retention(actor: Admin, session: Db, project: PathProject, new: TextRetention) -> TextRetention:
    """Keep the text of decisions for fewer days than their figures, or never store it. A job removes older text."""
    expiry.set_retention(session, actor, project, new)
    return new
