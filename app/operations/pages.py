from fastapi import Request, Response

from app.kit.access import ServerAdmin, page_router
from app.kit.lookup import Db
from app.kit.render import render
from app.operations import service

router = page_router()


@router.get("/admin/server")
def server_page(request: Request, _: ServerAdmin, session: Db) -> Response:
    return render(request, "operations/server.html", server=service.server_status(session), test=None)


@router.post("/admin/server")
def try_connection(request: Request, _: ServerAdmin, session: Db) -> Response:
    test = service.try_connection()
    return render(request, "operations/server.html", server=service.server_status(session), test=test)
