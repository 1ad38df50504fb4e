"""Running evidence follows its labels: when a counted one is corrected, it is added up again."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from app.checks import service
from app.checks.counting import listed_counted, run_behind, since_the_fall
from app.datasets.corrections import touched_since
from app.datasets.rows import find_version
from app.db.engine import lock, transaction
from app.db.tables.datasets import Dataset
from app.db.tables.evidence import Counted
from app.db.tables.monitors import Check
from app.db.tables.projects import Project
from app.db.tables.thresholds import Revision
from app.jobs.registry import Turn, reconciler, task
from app.runs.columns import outcomes_under
from app.runs.service import rows_of
from app.thresholds.channels import find_revision
from jevboard.evals import drift

_RECOUNT = "checks.recount"


@reconciler
def outdated_evidence() -> list[Turn]:
    with transaction() as session:
        projects = session.scalars(_outdated().with_only_columns(Counted.project_id).distinct())
        return [Turn(_RECOUNT, each, f"recount:{each}", timeout=600) for each in projects]


@task(_RECOUNT)
def recount(project_id: int) -> None:
    with transaction() as session:
        if (project := session.get(Project, project_id)) is None:
            return
        lock(session, project)
        outdated = session.scalars(_outdated().where(Counted.project_id == project_id)).all()
        for number in sorted({each.revision for each in outdated}):
            revision = find_revision(session, project, number)
            counted = session.scalars(listed_counted(revision)).all()
            fallen = since_the_fall(revision, counted) is not None
            for each in outdated:
                if each.revision == number:
                    _follow_labels(session, revision, each)
            if fallen != (since_the_fall(revision, counted) is not None):
                _check_again(session, project, revision, counted[-1])


def _outdated() -> Select[Counted]:
    return select(Counted).join(Dataset, Dataset.id == Counted.dataset_id).where(Dataset.version > Counted.version)


def _follow_labels(session: Session, revision: Revision, counted: Counted) -> None:
    """Without its run, the answers are gone and the rows stay as they were counted."""
    latest = find_version(session, session.get_one(Dataset, counted.dataset_id))
    if touched_since(session, latest, counted.version, counted.positions) and (run := run_behind(session, counted)):
        outcomes = outcomes_under(session, run, latest, counted.positions)
        counted.wrong = dict(drift.batch_of(revision.document, outcomes).wrong)
    counted.version = latest.number


def _check_again(session: Session, project: Project, revision: Revision, last: Counted) -> None:
    check, run = session.get_one(Check, last.check_id), run_behind(session, last)
    if run and run.dataset_version:
        outcomes = outcomes_under(session, run, find_version(session, rows_of(run).dataset), last.positions)
        watcher = service.Watcher(check.watch, check.monitor_id)
        measured = service.measure(session, revision, run, "running", watcher, outcomes=outcomes, counts=False)
        service.record(session, "a corrected label", project, measured)
