"""Applying a revision, as it is, to a run."""

from dataclasses import asdict

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.alerts import service as alerts
from app.checks.schemas import NewCheck
from app.db.engine import lock
from app.db.tables.monitors import Check, Monitor
from app.db.tables.projects import Project
from app.db.tables.runs import Run, RunStatus
from app.db.tables.thresholds import PRODUCTION, Channel, Revision
from app.kit.errors import Conflict
from app.kit.lookup import find
from app.runs.columns import outcomes_of
from app.thresholds.channels import find_channel, find_revision
from jevboard.evals import drift


def create_check(session: Session, author: str, project: Project, new: NewCheck) -> Check:
    run = find(session, Run, new.run_id, project)
    if new.revision is None:
        revision = find_channel(session, project, PRODUCTION).revision
    else:
        revision = find_revision(session, project, new.revision)
    if run.status != RunStatus.DONE:
        raise Conflict(f"Run {run.id} is {run.status}. Only a finished run can be checked.")
    result = measure(session, revision, run, new.rule)
    lock(session, project)
    return record(session, author, project, revision, run, result)


def measure(session: Session, revision: Revision, run: Run, rule: drift.Rule) -> drift.Check:
    """The arithmetic alone. It can be slow, so it comes before any lock."""
    source = session.get(Run, revision.run_id) if revision.run_id else None
    picked_on = outcomes_of(session, source).state if source else None
    return drift.check(revision.document, outcomes_of(session, run), rule, picked_on)


def record(
    session: Session,
    author: str,
    project: Project,
    revision: Revision,
    run: Run,
    result: drift.Check,
    monitor: Monitor | None = None,
) -> Check:
    """Store a check with its alerts and events. The caller holds the project's lock."""
    serving = select(Channel.name).where(Channel.revision_id == revision.id).order_by(Channel.name)
    check = Check(
        project_id=project.id,
        revision=revision.number,
        channels=list(session.scalars(serving)),
        run_id=run.id,
        monitor_id=monitor.id if monitor else None,
        rows=run.rows,
        answered_by=run.answered_by,
        author=author,
        **asdict(result),
    )
    session.add(check)
    session.flush()
    alerts.after_check(session, project, check)
    return check


def listed_checks(
    project: Project, *, run_id: int | None = None, monitor_id: int | None = None, revision: int | None = None
) -> Select[Check]:
    wanted = {"run_id": run_id, "monitor_id": monitor_id, "revision": revision}
    filters = {name: value for name, value in wanted.items() if value is not None}
    return select(Check).filter_by(project_id=project.id, **filters).order_by(Check.id.desc())
