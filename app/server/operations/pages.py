from fastapi import Request, Response

from app.core.kit.access import ServerAdmin, page_router
from app.core.kit.inputs import Typed, text_of
from app.core.kit.lookup import Db
from app.core.kit.render import render, show_once
from app.core.kit.wording import duration
from app.server.operations import service
from jevboard.jev.connections import DEFAULT_CONNECTION

router = page_router()


@router.get("/admin/server")
def server_page(request: Request, _: ServerAdmin, session: Db) -> Response:
    return render(request, "server/server.html", server=service.server_status(session))


@router.post("/admin/server")
def try_connection(_: ServerAdmin, form: Typed) -> Response:
    named = text_of(form, "connection")
    test = service.try_connection(named or DEFAULT_CONNECTION)
    took = f" It took {duration(test.seconds)}." if test.ok and test.seconds is not None else ""
    return show_once("/admin/server", worked="yes" if test.ok else "", detail=test.detail[:600] + took, name=named)
