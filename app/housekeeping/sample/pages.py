from fastapi import Response

from app.core.jobs.waiting import WhenDone
from app.core.kit.access import ServerEditor, page_router
from app.core.kit.lookup import Db
from app.core.kit.render import redirect
from app.housekeeping.sample.service import start_sample

router = page_router()


@router.post("/sample")
def add(actor: ServerEditor, session: Db) -> Response:
    return WhenDone(start_sample(session, actor), lambda _, job: redirect(f"/projects/{job.result['slug']}"))
