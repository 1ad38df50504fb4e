"""Evidence follows its labels: when a counted label is corrected, its row is marked again."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock, transaction
from app.core.db.tables.datasets import Correction, Dataset
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.jobs.registry import Turn, reconciler, task
from app.core.jobs.service import failed_lately, record_failure
from app.data.datasets.corrections import touched_since
from app.data.datasets.rows import find_version
from app.monitoring.checks import service
from app.monitoring.checks.audited import audited_counts
from app.monitoring.checks.falls import run_behind, since_the_fall
from app.monitoring.evidence.service import EvidenceLine, as_text, batch_of
from app.publishing.revisions.channels import find_revision
from app.runs.asking.columns import all_outcomes_of, outcomes_under
from app.runs.asking.service import rows_of
from jevboard.evals import drift
from jevboard.evals.contract import gates_in
from jevboard.evals.evidence import NOT_COVERED, labeled_for, mark_rows

_RECOUNT = "checks.recount"


@reconciler
def outdated_evidence() -> list[Turn]:
    with transaction() as session:
        due = _outdated().where(EvidenceBatch.project_id.not_in(failed_lately(JobKind.RECOUNT)))
        projects = session.scalars(due.with_only_columns(EvidenceBatch.project_id).distinct())
        return [Turn(_RECOUNT, each, f"recount:{each}") for each in projects]


def give_up(project_id: int) -> None:
    with transaction() as session:
        if session.get(Project, project_id):
            record_failure(session, JobKind.RECOUNT, project_id, project_id, "Recounting the evidence")


@task(_RECOUNT, give_up)
def recount(project_id: int) -> None:
    with transaction() as session:
        if (project := session.get(Project, project_id)) is None:
            return
        lock(session, project)
        outdated = session.scalars(_outdated().where(EvidenceBatch.project_id == project_id)).all()
        for number, channel in dict.fromkeys((each.revision, each.channel) for each in outdated):
            line = EvidenceLine.read(session, find_revision(session, project, number), channel)
            _recount_line(session, project, line, [each for each in line.stored if each in outdated])


def _outdated() -> Select[EvidenceBatch]:
    later = Dataset.version > EvidenceBatch.version
    return select(EvidenceBatch).join(Dataset, Dataset.id == EvidenceBatch.dataset_id).where(later)


def _recount_line(session: Session, project: Project, line: EvidenceLine, outdated: list[EvidenceBatch]) -> None:
    """Mark the corrected rows again, and check again if that raises the alarm or takes it back."""
    had_fallen, authors, changed = since_the_fall(line) is not None, set[str](), None
    for stored in outdated:
        latest = find_version(session, session.get_one(Dataset, stored.dataset_id))
        # Without its run, the answers are gone and the rows stay as they were marked.
        if touched_since(session, latest, stored.version, stored.positions) and (run := run_behind(session, stored)):
            authors |= _correctors(session, stored)
            _mark_again(session, line, stored, run)
            changed = stored, run
        stored.version = latest.number
    if changed:
        line.note_recovery()
        if had_fallen != (since_the_fall(line) is not None):
            _check_again(session, project, line, *changed, ", ".join(sorted(authors)), takes_back=had_fallen)


def _correctors(session: Session, stored: EvidenceBatch) -> set[str]:
    since = select(Correction.position, Correction.author).filter_by(dataset_id=stored.dataset_id)
    positions = set(stored.positions)
    return {who for at, who in session.execute(since.where(Correction.version > stored.version)) if at in positions}


def _mark_again(session: Session, line: EvidenceLine, stored: EvidenceBatch, run: Run) -> None:
    """A row whose label was cleared, or that was removed, keeps its mark. An audited row stays acted on, or not."""
    rows = outcomes_under(session, run, find_version(session, rows_of(run).dataset), stored.positions)
    place = {position: index for index, position in enumerate(stored.positions)}
    index = np.array([place[position] for position in rows.position.tolist()], np.intp)
    document, marks = line.revision.document, {name: each.copy() for name, each in batch_of(stored).marks.items()}
    for gate in (gate for gate in gates_in(document) if gate.name in marks):
        acted = marks[gate.name][index] != NOT_COVERED if stored.channel else None
        labeled = labeled_for(rows, gate)
        marks[gate.name][index[labeled]] = mark_rows(document, rows, gate, acted)[labeled]
    stored.marks = as_text(marks)


def _check_again(
    session: Session,
    project: Project,
    line: EvidenceLine,
    stored: EvidenceBatch,
    run: Run,
    authors: str,
    *,
    takes_back: bool,
) -> None:
    """Record a check of the last corrected batch. It speaks for the whole line, so it takes the newest date."""
    earlier = session.get_one(Check, stored.check_id)
    rows = outcomes_under(session, run, find_version(session, rows_of(run).dataset), stored.positions)
    if stored.channel:
        counts = audited_counts(line, all_outcomes_of(session, run), batch_of(stored).marks)
    else:
        counts = drift.count_gates(line.revision.document, rows)
    watcher = service.Watcher(earlier.watch, earlier.monitor_id, audited=stored.channel)
    result = service.judged(session, line, run, rows, counts, "running", watcher)
    effect = "which took the failure back" if takes_back else "which raised the alarm"
    result = replace(result, warnings=[f"Labels were corrected by {authors}, {effect}.", *result.warnings])
    of_line = Check.id.in_([each.check_id for each in line.stored])
    rows_at, asked_at = session.execute(select(func.max(Check.rows_at), func.max(Check.asked_at)).where(of_line)).one()
    measured = service.Measured(line, run, watcher, len(rows), rows_at, asked_at, result)
    service.record(session, authors, project, measured, takes_back=takes_back)
