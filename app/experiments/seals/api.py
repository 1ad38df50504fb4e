from fastapi import Response

from app.core.db.tables.wordings import Try
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.errors import NotFound
from app.core.kit.lookup import Db, Id
from app.core.kit.paging import Page, Paged, page_of
from app.data.datasets.lookup import PathDataset
from app.experiments.seals import service
from app.experiments.seals.schemas import NewOpening, NewSeal, OpeningOut, SealOut

router = api_router("Wordings")


@router.post("/datasets/{dataset_id}/seal", status_code=201)
def seal_a_share(actor: Editor, session: Db, dataset: PathDataset, new: NewSeal | None = None) -> SealOut:
    """Seal a random share of a dataset. Nothing shows, sends or scores those rows until the seal is opened."""
    return service.describe(session, dataset, service.seal(session, actor, dataset, (new or NewSeal()).share))


@router.get("/datasets/{dataset_id}/seal")
def read_seal(_: Viewer, session: Db, dataset: PathDataset) -> SealOut:
    """Read a dataset's sealed share."""
    return service.describe(session, dataset, service.find_seal(session, dataset))


@router.delete("/datasets/{dataset_id}/seal", status_code=204)
def lift_seal(actor: Editor, session: Db, dataset: PathDataset) -> None:
    """Lift the seal for good, so that every row is shown, and later runs ask it."""
    service.lift(session, actor, dataset)


@router.post("/datasets/{dataset_id}/openings", status_code=201)
def open_seal(actor: Editor, session: Db, dataset: PathDataset, new: NewOpening, response: Response) -> OpeningOut:
    """Ask the winning wording of the sealed rows, to certify its gates there. Asking for it again answers 200."""
    opening, made = service.open_seal(session, actor, dataset, new)
    response.status_code = 201 if made else 200
    return OpeningOut.model_validate(opening)


@router.get("/datasets/{dataset_id}/openings")
def list_openings(_: Viewer, session: Db, dataset: PathDataset, window: Paged) -> Page[OpeningOut]:
    """List the times that a dataset's sealed rows were opened, newest first."""
    return page_of(session, service.listed_openings(dataset), window).map(OpeningOut.model_validate)


@router.get("/datasets/{dataset_id}/openings/{opening_id}")
def read_opening(_: Viewer, session: Db, dataset: PathDataset, opening_id: Id) -> OpeningOut:
    """Read an opening."""
    if (opening := session.scalar(service.listed_openings(dataset).where(Try.id == opening_id))) is None:
        raise NotFound(f"The dataset has no opening {opening_id}.")
    return OpeningOut.model_validate(opening)
