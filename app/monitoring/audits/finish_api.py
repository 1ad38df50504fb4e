"""The route that finishes a labeling queue. It is here because that may record a check, or make a candidate ready."""

from fastapi import Response

from app.core.kit.access import Editor, api_router
from app.core.kit.lookup import Db
from app.monitoring.candidates.progress import finish
from app.runs.queues.lookup import PathQueue
from app.runs.queues.schemas import Finish, Finished

router = api_router("Labeling queues")


@router.post("/queues/{queue_id}/finish", status_code=201, responses={200: {"model": Finished}})
def finish_queue(
    actor: Editor, session: Db, queue: PathQueue, response: Response, how: Finish | None = None
) -> Finished:
    """Put the labels in one new dataset version, and get a finished run of the sample with no call.

    If options were renamed while it was open, the labels follow, and the run asks Jev the renamed questions.
    409 while items wait. A queue that is finished already answers 200, with the same run.
    """
    finished, made = finish(session, actor, queue, force=bool(how and how.force))
    response.status_code = 201 if made else 200
    return finished
