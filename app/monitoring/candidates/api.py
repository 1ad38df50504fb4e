from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.monitoring.candidates import progress, service, verdicts
from app.monitoring.candidates.lookup import PathCandidate
from app.monitoring.candidates.schemas import CandidateEstimate, CandidateOut, CandidateSummary, NewCandidate
from app.runs.asking.schemas import Resume

router = api_router("Candidates")


@router.post("/projects/{slug}/candidates", status_code=201)
def start_candidate(actor: Editor, session: Db, project: PathProject, new: NewCandidate | None = None) -> CandidateOut:
    """Try another wording, model or connection on production's audited rows, or loosen the live gate.

    Nothing changes in production. Follow it until it needs labels, finish its queue, and publish its `run_id`.
    """
    candidate = service.start(session, actor, project, new or NewCandidate())
    session.commit()
    return verdicts.report_on(session, candidate)


@router.post("/projects/{slug}/candidates/estimate")
def estimate_candidate(
    _: Viewer, session: Db, project: PathProject, new: NewCandidate | None = None
) -> CandidateEstimate:
    """See a candidate's rows and cost before it starts. With nothing changed, see whether the gate could be looser."""
    return service.estimate(session, project, new or NewCandidate())


@router.get("/projects/{slug}/candidates")
def list_candidates(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[CandidateSummary]:
    """List a project's candidates, newest first."""
    page = page_of(session, service.listed_candidates(project), window)
    return page.map(lambda candidate: verdicts.summary_of(session, candidate))


@router.get("/candidates/{candidate_id}")
def read_candidate(_: Viewer, session: Db, candidate: PathCandidate) -> CandidateOut:
    """Read how a candidate stands and, once it is ready, how it compares with the live revision."""
    return verdicts.report_on(session, candidate)


@router.post("/candidates/{candidate_id}/resume")
def resume_candidate(_: Editor, session: Db, candidate: PathCandidate, changes: Resume | None = None) -> CandidateOut:
    """Resume a candidate whose run has paused or failed. No row is paid for twice."""
    progress.resume(session, candidate, changes or Resume())
    return verdicts.report_on(session, candidate)
