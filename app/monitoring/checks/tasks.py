"""Recounting evidence in the background, once its labels have been corrected."""

from app.core.db.engine import transaction
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.jobs import JobKind
from app.core.db.tables.projects import Project
from app.core.jobs.registry import Turn, reconciler, task
from app.core.jobs.service import failed_lately, record_failure
from app.monitoring.checks import recounting

_RECOUNT = "checks.recount"


@reconciler
def projects_to_recount() -> list[Turn]:
    with transaction() as session:
        due = recounting.outdated_evidence().where(EvidenceBatch.project_id.not_in(failed_lately(JobKind.RECOUNT)))
        projects = session.scalars(due.with_only_columns(EvidenceBatch.project_id).distinct())
        return [Turn(_RECOUNT, each, f"recount:{each}") for each in projects]


def give_up(project_id: int) -> None:
    with transaction() as session:
        if session.get(Project, project_id):
            record_failure(session, JobKind.RECOUNT, project_id, project_id, "Recounting the labeled rows")


@task(_RECOUNT, give_up)
def recount(project_id: int) -> None:
    with transaction() as session:
        if project := session.get(Project, project_id):
            recounting.recount(session, project)
