from fastapi import Response

from app.core.kit.access import Editor, page_router
from app.core.kit.lookup import Db
from app.core.kit.render import redirect
from app.runs.asking.lookup import PathRun
from app.runs.rescoring import rescoring

router = page_router()


@router.post("/runs/{run_id}/rescore")
def rescore(actor: Editor, session: Db, run: PathRun) -> Response:
    return redirect(f"/runs/{rescoring.rescore(session, actor, run).id}")
