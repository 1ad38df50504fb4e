from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged
from app.monitoring.decisions.wordings import wordings_of
from app.monitoring.first_gate import service
from app.monitoring.first_gate.schemas import NewSample, SampleOut, WordingOut
from app.projects.service import Slug

router = api_router("Decisions")


@router.post("/projects/{slug}/decisions/sample", status_code=201)
def sample_decisions(actor: Editor, session: Db, project: PathProject, new: NewSample) -> SampleOut:
    """Draw logged decisions at random, as a dataset and a run of their answers. No call is made.

    To get a gate, label the run in a queue, and publish the run that finishing the queue gives.
    """
    return service.store(session, actor, project, new.channel, service.draw(session, project, new))


@router.get("/projects/{slug}/decisions/wordings")
def list_wordings(
    _: Viewer, session: Db, project: PathProject, window: Paged, channel: Slug = PRODUCTION
) -> Page[WordingOut]:
    """List the wordings that a channel's spans asked under no revision, the usual one first."""
    wordings = wordings_of(session, project, channel)
    return Page(wordings[window.offset :][: window.limit], len(wordings)).map(WordingOut.model_validate)
