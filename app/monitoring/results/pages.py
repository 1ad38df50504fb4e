from fastapi import Request, Response

from app.core.kit.access import Viewer, page_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Paged
from app.core.kit.render import render
from app.monitoring.results.exports import DEMO_NOTE, spoken_cost
from app.monitoring.results.schemas import Selected
from app.monitoring.results.service import page_of_results

router = page_router()


@router.get("/results")
def results(request: Request, actor: Viewer, session: Db, selection: Selected, window: Paged) -> Response:
    page = page_of_results(session, actor, selection, window)
    return render(
        request,
        "monitoring/results/table.html",
        page=page,
        window=window,
        selection=selection,
        demo_note=DEMO_NOTE,
        spoken_cost=spoken_cost,
    )
