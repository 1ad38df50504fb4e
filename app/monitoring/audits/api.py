from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.monitoring.audits import plans, pooling, service
from app.monitoring.audits.lookup import PathAudit
from app.monitoring.audits.schemas import AuditOut, NewAudit, NewPlan, PlanOut, Pool, Pooled
from app.monitoring.checks.lookup import PathCheck
from app.projects.service import Slug

router = api_router("Audits")


@router.post("/projects/{slug}/audits", status_code=201)
def draw_audit(actor: Editor, session: Db, project: PathProject, new: NewAudit) -> AuditOut:
    """Draw a uniform sample of the decisions since the last audit into a labeling queue."""
    return service.summary_of(session, service.draw(session, actor, project, new))


@router.get("/projects/{slug}/audits")
def list_audits(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[AuditOut]:
    """List a project's audits, newest first."""
    return service.summaries_of(session, page_of(session, service.listed_audits(project), window))


@router.get("/audits/{audit_id}")
def read_audit(_: Viewer, session: Db, audit: PathAudit) -> AuditOut:
    """Read an audit."""
    return service.summary_of(session, audit)


@router.post("/projects/{slug}/audits/pool", status_code=201)
def pool_audits(actor: Editor, session: Db, project: PathProject, wanted: Pool | None = None) -> Pooled:
    """Put finished audits together as one run, to certify new gates on."""
    return Pooled(run_id=pooling.pool_audits(session, actor, project, wanted or Pool()).id)


@router.post("/checks/{check_id}/pool", status_code=201)
def pool_since_the_fall(actor: Editor, session: Db, check: PathCheck) -> Pooled:
    """Put the rows since the fall that a running check saw together as one run, to certify new gates on."""
    return Pooled(run_id=pooling.pool_since_fall(session, actor, check).id)


@router.put("/projects/{slug}/audit-plan")
def set_audit_plan(actor: Editor, session: Db, project: PathProject, new: NewPlan) -> PlanOut:
    """Draw audits on a schedule. Each channel has one plan."""
    return plans.shown(session, project, plans.set_plan(session, actor, project, new))


@router.get("/projects/{slug}/audit-plan")
def read_audit_plan(_: Viewer, session: Db, project: PathProject, channel: Slug = PRODUCTION) -> PlanOut:
    """Read the plan, and how soon its labels would prove the promise or catch a fall."""
    return plans.shown(session, project, plans.find_plan(session, project, channel))


@router.delete("/projects/{slug}/audit-plan", status_code=204)
def end_audit_plan(actor: Editor, session: Db, project: PathProject, channel: Slug = PRODUCTION) -> None:
    """Stop drawing audits on a schedule."""
    plans.end_plan(session, actor, project, channel)
