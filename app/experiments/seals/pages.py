from fastapi import Request, Response
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.runs import Run
from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, Id, find
from app.core.kit.numbers import share
from app.core.kit.render import redirect, render
from app.data.datasets.lookup import PathDataset
from app.data.datasets.rows import find_version
from app.data.datasets.sealed import seal_of
from app.experiments.seals import service
from app.experiments.seals.schemas import LEAST_SHARE, MOST_SHARE, USUAL_SHARE, NewOpening
from app.runs.asking.tries import tried_on
from jevboard.errors import InputError

router = page_router()


@router.get("/datasets/{dataset_id}/seal")
def seal_page(request: Request, _: Viewer, session: Db, dataset: PathDataset, run_id: Id | None = None) -> Response:
    """Show a dataset's seal. With `run_id`, offer to open it for that run's wording."""
    return _page(request, session, dataset, run_id)


@router.post("/datasets/{dataset_id}/seal")
def seal_form(request: Request, actor: Editor, session: Db, dataset: PathDataset, form: Typed) -> Response:
    try:
        typed = share(text_of(form, "share"), "The share to seal", whole=False, one=0.01)
        if not LEAST_SHARE <= typed <= MOST_SHARE:
            raise InputError(f"The share to seal must be from {LEAST_SHARE:.0%} to {MOST_SHARE:.0%}.")
        service.seal(session, actor, dataset, typed)
    except InputError as error:
        return _page(request, session, dataset, None, error)
    return redirect(f"/datasets/{dataset.id}/seal", "The share is sealed.")


@router.post("/datasets/{dataset_id}/seal/remove")
def lift_form(request: Request, actor: Editor, session: Db, dataset: PathDataset) -> Response:
    try:
        service.lift(session, actor, dataset)
    except InputError as error:
        return _page(request, session, dataset, None, error)
    return redirect(f"/datasets/{dataset.id}/seal", "The seal is lifted. Later runs ask every row.")


@router.post("/datasets/{dataset_id}/openings")
def open_form(request: Request, actor: Editor, session: Db, dataset: PathDataset, form: Typed) -> Response:
    new = parse(NewOpening, form)
    try:
        opening, made = service.open_seal(session, actor, dataset, new)
    except InputError as error:
        return _page(request, session, dataset, new.run_id, error)
    return redirect(f"/runs/{opening.run_id}", None if made else "The seal was opened for this wording already.")


def _page(
    request: Request, session: Session, dataset: Dataset, run_id: int | None, error: InputError | None = None
) -> Response:
    found = seal_of(session, dataset.id)
    context = {
        "dataset": dataset,
        "version": find_version(session, dataset),
        "seal": found and service.describe(session, dataset, found),
        "openings": session.scalars(service.listed_openings(dataset).limit(100)).all(),
        "tries": len(tried_on(session, dataset.id, found.id if found else None)),
        "winner": None if run_id is None else find(session, Run, run_id, dataset.project_id),
        "usual": USUAL_SHARE,
    }
    return render(request, "experiments/seals/seal.html", error, **context)
