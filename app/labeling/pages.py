from fastapi import Response

from app.kit.access import Editor, page_router
from app.kit.lookup import Db
from app.kit.render import redirect
from app.labeling import rescoring
from app.runs.lookup import PathRun

router = page_router()


@router.post("/runs/{run_id}/rescore")
def rescore(actor: Editor, session: Db, run: PathRun) -> Response:
    return redirect(f"/runs/{rescoring.rescore(session, actor, run).id}")
