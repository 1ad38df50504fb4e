from fastapi import Request, Response

from app.kit.access import Viewer, page_router
from app.kit.lookup import Db
from app.kit.paging import Paged
from app.kit.render import render
from app.results.exports import DEMO_NOTE, spoken_cost
from app.results.schemas import Selected
from app.results.service import page_of_results

router = page_router()


@router.get("/results")
def results(request: Request, actor: Viewer, session: Db, selection: Selected, window: Paged) -> Response:
    page = page_of_results(session, actor, selection, window)
    return render(
        request,
        "results/table.html",
        page=page,
        window=window,
        selection=selection,
        demo_note=DEMO_NOTE,
        spoken_cost=spoken_cost,
    )
