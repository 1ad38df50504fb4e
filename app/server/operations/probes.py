"""What orchestrators and Prometheus ask: health, readiness and metrics."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.core.db.engine import transaction
from app.core.jobs.status import worker_alive
from app.core.kit.access import Anonymous, ServerViewer, page_router
from app.core.kit.lookup import Db
from app.core.kit.mirror import Promptly
from app.runs.asking.waits import stalled
from app.server.operations.metrics import exposition

router = page_router()
_promptly = Promptly(2)


@router.get("/healthz")
@router.head("/healthz")
async def health(_: Anonymous) -> Response:
    """The process is serving."""
    return Response(b'{"status":"ok"}', media_type="application/json")


@router.get("/readyz")
@router.head("/readyz")
async def readiness(_: Anonymous) -> dict[str, str | bool]:
    """The database answers; 503 if not. A dead worker does not make it unready: thresholds can still be served.

    `runs_stalled` says that runs are under way and no worker has been at them for 20 seconds.
    """
    return {"status": "ok", **await _promptly(_work)}


def _work() -> dict[str, bool]:
    with transaction() as session:
        return {"worker_alive": worker_alive(session), "runs_stalled": bool(stalled(session))}


@router.get("/metrics")
def metrics(_: ServerViewer, session: Db) -> Response:
    """Serve the metrics to Prometheus."""
    return Response(exposition(session), media_type=CONTENT_TYPE_PLAIN_0_0_4)
