from fastapi import Response
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import Job
from app.core.db.tables.thresholds import PRODUCTION
from app.core.jobs.waiting import WhenDone
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, PathProject, find
from app.core.kit.paging import Page, Paged, page_of
from app.core.kit.responses import verbatim
from app.data.datasets.rows import find_version
from app.data.datasets.schemas import DatasetOut
from app.monitoring.audits import cases, plans, pooling, service
from app.monitoring.audits.lookup import PathAudit
from app.monitoring.audits.schemas import AuditOut, NewAudit, NewPlan, PlanOut, Pool, Pooled
from app.monitoring.checks.lookup import PathCheck
from app.monitoring.decisions.schemas import NewCases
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


@router.post("/projects/{slug}/decisions/dataset", status_code=201, response_model=DatasetOut)
def keep_decisions_as_dataset(actor: Editor, session: Db, project: PathProject, new: NewCases) -> WhenDone:
    """Copy the decisions that pass some filters into a new dataset of test cases, which certifies nothing."""

    def answer(session: Session, job: Job) -> Response:
        dataset = find(session, Dataset, job.result["dataset_id"], actor)
        return verbatim(DatasetOut.of(find_version(session, dataset)), 201)

    return WhenDone(cases.start_copy(session, actor, project, new), answer)
