"""From audits to rows that new gates can be certified on."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audits.schemas import Pool
from app.checks.counting import listed_counted, run_behind, since_the_fall
from app.db.tables.audits import Audit
from app.db.tables.evidence import Counted
from app.db.tables.monitors import Check
from app.db.tables.projects import Project
from app.db.tables.runs import Run
from app.kit.actors import Actor
from app.kit.errors import Conflict
from app.kit.lookup import find, project_of
from app.labeling.samples import pooled_run
from app.thresholds.channels import find_revision


def pool_audits(session: Session, actor: Actor, project: Project, wanted: Pool) -> Run:
    first = 0 if wanted.since_audit_id is None else find(session, Audit, wanted.since_audit_id, project).id
    own = Audit.project_id == project.id, Audit.channel == wanted.channel, Audit.id >= first, ~Run.biased
    audits = session.execute(
        select(Audit.id, Run).join(Run, Run.id == Audit.run_id).where(*own).order_by(Audit.id)
    ).all()
    if not audits:
        raise Conflict(f"There is no finished audit of {wanted.channel} to pool.")
    return pooled_run(session, actor, [run for _, run in audits], f"Audits {audits[0].id} to {audits[-1].id}, pooled")


def pool_since_fall(session: Session, actor: Actor, check: Check) -> Run:
    """All that has been counted since the fall that this check saw, later checks' rows too."""
    fall = None
    if check.rule == "running" and check.revision:
        revision = find_revision(session, project_of(session, check), check.revision)
        fall = since_the_fall(
            revision, session.scalars(listed_counted(revision).where(Counted.check_id <= check.id)).all()
        )
    if fall is None:
        raise Conflict("This check saw no gate fall under the running rule.")
    began = fall[1][0]
    counted = session.scalars(listed_counted(revision).where(Counted.id >= began.id)).all()
    runs = [run for each in counted if (run := run_behind(session, each)) and run.dataset_version]
    if not runs:
        raise Conflict("The rows since the fall have been deleted, or have no dataset.")
    return pooled_run(
        session, actor, runs, f"Rows since the fall of revision {check.revision}, from {began.first_at:%Y-%m-%d}"
    )
