from fastapi import Response

from app.kit.access import ServerEditor, page_router
from app.kit.render import redirect
from app.sample.service import add_sample

router = page_router()


@router.post("/sample")
def add(actor: ServerEditor) -> Response:
    return redirect(f"/projects/{add_sample(actor).slug}")
