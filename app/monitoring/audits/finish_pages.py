"""The button that finishes a labeling queue, which leads on to an audit's check, a candidate or a sample's gates."""

from fastapi import Request, Response

from app.core.db.tables.runs import Run, RunStatus
from app.core.kit import wording
from app.core.kit.access import Editor, page_router
from app.core.kit.inputs import Typed, text_of
from app.core.kit.lookup import Db
from app.core.kit.render import redirect
from app.monitoring.candidates.progress import finish
from app.runs.queues.lookup import PathQueue
from app.runs.queues.pages import render_queue
from jevboard.errors import InputError

router = page_router()


@router.post("/queues/{queue_id}/finish")
def finish_queue(request: Request, actor: Editor, session: Db, queue: PathQueue, form: Typed) -> Response:
    try:
        finished, _ = finish(session, actor, queue, force=bool(text_of(form, "force")))
    except InputError as error:
        return render_queue(request, actor, session, queue, error)
    notice = f"The labels of {wording.count(finished.labeled, 'row')} are in version {finished.version} of the dataset."
    if finished.candidate_id:
        return redirect(f"/candidates/{finished.candidate_id}")
    if session.get_one(Run, finished.run_id).status != RunStatus.DONE:
        return redirect(f"/runs/{finished.run_id}", f"{notice} Options were renamed, so Jev is asked these rows again.")
    return redirect(f"/checks/{finished.check_id}" if finished.check_id else f"/runs/{finished.run_id}/gates", notice)
