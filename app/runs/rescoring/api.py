from app.core.kit.access import Editor, api_router
from app.core.kit.lookup import Db
from app.runs.asking.lookup import PathRun
from app.runs.asking.schemas import RunOut
from app.runs.rescoring.rescoring import rescore
from app.runs.rescoring.schemas import Relabel
from app.runs.rescoring.service import relabel
from app.runs.rows.schemas import Position

router = api_router("Labeling")


@router.post("/runs/{run_id}/rows/{position}/label", status_code=201)
def correct_run_label(actor: Editor, session: Db, run: PathRun, position: Position, change: Relabel) -> RunOut:
    """Give or correct a row's label in a new dataset version, and get the run rescored on it with no call."""
    return RunOut.of(relabel(session, actor, run, position, change))


@router.post("/runs/{run_id}/rescore", status_code=201)
def rescore_run(actor: Editor, session: Db, run: PathRun) -> RunOut:
    """Get a run that scores this one's answers against the dataset's latest labels, with no call.

    It is done at once, unless the run has over 10,000 rows and they must all be counted again.
    """
    return RunOut.of(rescore(session, actor, run))
