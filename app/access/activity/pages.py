from fastapi import Request, Response

from app.access.activity import service
from app.core.kit.access import Admin, page_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import render

router = page_router()


@router.get("/admin/audit")
def audit_page(request: Request, actor: Admin, session: Db, wanted: service.Filtered, window: Paged) -> Response:
    page = page_of(session, service.listed_entries(actor, wanted), window)
    choices = service.choices(session, actor, wanted)
    return render(request, "access/activity/log.html", page=page, window=window, wanted=wanted, choices=choices)
