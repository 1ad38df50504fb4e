"""Applying a revision, as it is, to a run."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.alerts import service as alerts
from app.alerts.evidence import suspect_gates
from app.checks.schemas import NewCheck
from app.db.engine import lock
from app.db.tables.datasets import DatasetVersion
from app.db.tables.monitors import Check, Monitor, Watch
from app.db.tables.projects import Project
from app.db.tables.runs import Run, RunKind, RunStatus
from app.db.tables.thresholds import PRODUCTION, Channel, Revision
from app.kit.errors import Conflict
from app.kit.lookup import find
from app.runs.columns import outcomes_of
from app.runs.details import require_labels
from app.thresholds.channels import find_channel, find_revision
from jevboard.evals import drift
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import Document, gates_in


def create_check(session: Session, author: str, project: Project, new: NewCheck) -> Check:
    run = find(session, Run, new.run_id, project)
    if new.revision is None:
        revision = find_channel(session, project, PRODUCTION).revision
    else:
        revision = find_revision(session, project, new.revision)
    if run.status != RunStatus.DONE:
        raise Conflict(f"Run {run.id} is {run.status}. Only a finished run can be checked.")
    require_labels(run, "A check")
    result = measure(session, revision, run, new.rule)
    lock(session, project)
    return record(session, author, project, revision, run, result)


def measure(
    session: Session, revision: Revision, run: Run, rule: drift.Rule, monitor_id: int | None = None
) -> drift.Check:
    """The arithmetic alone. It can be slow, so it comes before any lock."""
    source = session.get(Run, revision.run_id) if revision.run_id else None
    picked_on = drift.labeled_states(outcomes_of(session, source)) if source else None
    required = suspect_gates(session, revision.project_id, revision.number, monitor_id)
    required |= {gate.name for gate in leading_gates(revision.document)}
    return drift.check(revision.document, outcomes_of(session, run), rule, picked_on, required)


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
    rows_at = _rows_at(session, run)
    check = Check(
        project_id=project.id,
        revision=revision.number,
        channels=list(session.scalars(serving)),
        run_id=run.id,
        monitor_id=monitor.id if monitor else None,
        rows=run.rows,
        answered_by=run.answered_by,
        author=author,
        watch=Watch.MONITOR if monitor else Watch.HAND,
        rows_at=rows_at,
        asked_at=_asked_at(session, run, rows_at),
        **asdict(result),
    )
    session.add(check)
    session.flush()
    alerts.after_check(session, project, check)
    return check


def shown_gates(check: Check, document: Document) -> list[dict[str, Any]]:
    """The figures "when published" are read from the file, as on every other page."""
    published = {gate.name: asdict(drift.Side.published(gate)) for gate in gates_in(document)}
    return [gate | {"then": published[gate["name"]]} for gate in check.gates_in_order]


def listed_checks(
    project: Project, *, run_id: int | None = None, monitor_id: int | None = None, revision: int | None = None
) -> Select[Check]:
    wanted = {"run_id": run_id, "monitor_id": monitor_id, "revision": revision}
    filters = {name: value for name, value in wanted.items() if value is not None}
    return select(Check).filter_by(project_id=project.id, **filters).order_by(Check.id.desc())


def _rows_at(session: Session, run: Run) -> datetime | None:
    if run.dataset_version is None:
        return None
    with_them = (
        DatasetVersion.dataset_id == run.dataset_version.dataset_id,
        DatasetVersion.rows + DatasetVersion.removals >= run.stop,
    )
    return session.scalar(select(func.min(DatasetVersion.created_at)).where(*with_them))


def _asked_at(session: Session, run: Run, rows_at: datetime | None) -> datetime:
    """A run made from another's answers, or mostly from the cache, is not new evidence for having been made later."""
    while run.kind in (RunKind.RESCORE, RunKind.RETRY, RunKind.SAMPLE) and (
        source := session.get(Run, run.origin_id or run.source_id or 0)
    ):
        run = source
    asked = run.kind == RunKind.ASK and (run.fresh or run.calls * 2 >= run.rows)
    return run.created_at if asked or rows_at is None else rows_at
