"""Applying a revision, as it is, to a run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.alerts import service as alerts
from app.alerts.evidence import suspect_gates
from app.checks.bias import bias_of
from app.checks.counting import batches_of, describe_fall, listed_counted, new_counted
from app.checks.schemas import NewCheck
from app.db.engine import lock
from app.db.tables.datasets import DatasetVersion
from app.db.tables.evidence import Counted
from app.db.tables.monitors import Check, Watch
from app.db.tables.projects import Project
from app.db.tables.runs import Run, RunKind, RunStatus
from app.db.tables.thresholds import PRODUCTION, Channel, Revision
from app.kit.errors import Conflict
from app.kit.lookup import find, project_of
from app.runs.columns import outcomes_of
from app.runs.details import require_labels
from app.thresholds.channels import find_channel, find_revision
from jevboard.evals import drift, running
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import Document, gates_in
from jevboard.evals.outcomes import Outcomes

_NOTHING_NEW = (
    "None of these rows is new evidence: they were counted before, the gates were picked on them, or they were asked "
    "with another model or wording."
)


def create_check(session: Session, author: str, project: Project, new: NewCheck) -> Check:
    run = find(session, Run, new.run_id, project)
    if new.revision is None:
        revision = find_channel(session, project, PRODUCTION).revision
    else:
        revision = find_revision(session, project, new.revision)
    if run.status != RunStatus.DONE:
        raise Conflict(f"Run {run.id} is {run.status}. Only a finished run can be checked.")
    require_labels(run, "A check")
    measured = measure(session, revision, run, new.rule)
    lock(session, project)
    return record(session, author, project, measured)


@dataclass(frozen=True)
class Watcher:
    """Who is checking, and how much they expect to in a year."""

    watch: Watch = Watch.HAND
    monitor_id: int | None = None
    checks_a_year: int = running.USUAL_CHECKS
    labels_a_year: int = running.LEAST_LABELS


BY_HAND = Watcher()


@dataclass(frozen=True)
class Measured:
    """A check that has yet to be stored. `counted` is what it adds to the running evidence."""

    revision: Revision
    run: Run
    watcher: Watcher
    rows: int
    result: drift.Check
    biased: bool = False
    counted: Counted | None = None


def measure(
    session: Session,
    revision: Revision,
    run: Run,
    rule: drift.Rule,
    watcher: Watcher = BY_HAND,
    *,
    outcomes: Outcomes | None = None,
    first_at: datetime | None = None,
    bias: str | None = None,
    counts: bool = True,
) -> Measured:
    """The arithmetic, on all the run's rows or on `outcomes`. It can be slow, so it comes before any lock.

    The running rule then takes the project's lock, so that no row is counted twice. The rows are from `first_at` on,
    and add nothing unless it `counts`. A caller that knows them to be no fair sample says why in `bias`.
    """
    source, document = session.get(Run, revision.run_id) if revision.run_id else None, revision.document
    picked_on = drift.labeled_states(outcomes_of(session, source)) if source else None
    required = suspect_gates(session, revision.project_id, revision.number, watcher.monitor_id)
    required |= {gate.name for gate in leading_gates(document)}
    rows, rows_at = (
        outcomes_of(session, run) if outcomes is None else outcomes,
        _rows_at(session, run) or run.created_at,
    )

    def checked(counted: Sequence[Counted]) -> drift.Check:
        return drift.check(document, rows, rule, picked_on, required, batches_of(counted), watcher.checks_a_year)

    measured = Measured(revision, run, watcher, len(rows), checked([]))
    if watcher.watch != Watch.AUDIT:
        bias = bias or bias_of(session, revision, measured.result, run.answered_by, rows_at)
    if bias:
        unjudged = [replace(gate, status=drift.DriftStatus.NO_DATA) for gate in measured.result.gates]
        return replace(measured, result=_inconclusive(replace(measured.result, gates=unjudged), bias), biased=True)
    if rule != "running":
        return measured

    lock(session, project_of(session, revision))
    new = new_counted(session, revision, run, rows, picked_on, watcher.labels_a_year) if counts else None
    if new:
        new.first_at = first_at or rows_at
    counted = [*session.scalars(listed_counted(revision)), *filter(None, [new])]
    result = checked(counted)
    if fall := describe_fall(session, revision, counted, run):
        result = replace(result, reasons=[result.reasons[0], *fall, *result.reasons[1:]])
    elif counts and not new and result.status != drift.CheckStatus.FAILED:
        result = _inconclusive(result, _NOTHING_NEW)
    return replace(measured, result=result, counted=new)


def record(session: Session, author: str, project: Project, measured: Measured) -> Check:
    """Store a check with its alerts and events. The caller holds the project's lock."""
    revision, run = measured.revision, measured.run
    serving = select(Channel.name).where(Channel.revision_id == revision.id).order_by(Channel.name)
    rows_at = _rows_at(session, run)
    check = Check(
        project_id=project.id,
        revision=revision.number,
        channels=list(session.scalars(serving)),
        run_id=run.id,
        monitor_id=measured.watcher.monitor_id,
        rows=measured.rows,
        answered_by=run.answered_by,
        author=author,
        watch=measured.watcher.watch,
        biased=measured.biased,
        rows_at=rows_at,
        asked_at=_asked_at(session, run, rows_at),
        **asdict(measured.result),
    )
    run.biased |= measured.biased
    session.add(check)
    session.flush()
    if measured.counted:
        measured.counted.check_id = check.id
        session.add(measured.counted)
    alerts.after_check(session, project, check)
    return check


def _inconclusive(result: drift.Check, why: str) -> drift.Check:
    return replace(result, status=drift.CheckStatus.INCONCLUSIVE, reasons=[why])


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
