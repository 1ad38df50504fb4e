from fastapi import Response

from app.jobs.waiting import WhenDone
from app.kit.access import ServerEditor, page_router
from app.kit.lookup import Db
from app.kit.render import redirect
from app.sample.service import start_sample

router = page_router()


@router.post("/sample")
def add(actor: ServerEditor, session: Db) -> Response:
    return WhenDone(start_sample(session, actor), lambda _, job: redirect(f"/projects/{job.result['slug']}"))
