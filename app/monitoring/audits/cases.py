"""Keeping a filtered list of decisions as a dataset of test cases. Someone chose them, so they certify nothing."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.decisions import Decision
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import Revision
from app.core.jobs import service as jobs
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.wording import count
from app.data.datasets.rows import ERASED_JSON
from app.monitoring.audits.labels import AuditLabels
from app.monitoring.audits.rows import read_audited, store_as_dataset
from app.monitoring.decisions.finding import Matching
from app.monitoring.decisions.outcomes import BY_OUTCOME
from app.monitoring.decisions.schemas import DecisionFilter, NewCases
from jevboard.evals.questions import Questions
from jevboard.formats.hashes import to_json

MOST_CASES = 100_000
_PICKED = "These rows were picked from production's decisions with filters, so they are no random sample."


def start_copy(session: Session, actor: Actor, project: Project, new: NewCases) -> Job:
    params = new.model_dump(mode="json", exclude_none=True)
    return jobs.start(session, JobKind.DECISION_COPY, actor, project.id, f"Copying decisions into {new.name}", params)


def copy_decisions(session: Session, work: Work) -> dict[str, int]:
    """Make the dataset. A row has the labels of its audit, or else its outcome. Decisions with no text stay out."""
    project, wanted = session.get_one(Project, work.job.project_id), DecisionFilter(**work.job.params)
    audits, votes, found = AuditLabels(session, project), dict[int, dict[str, Any] | None](), 0
    listed = Matching(session, project, wanted).rows(
        Decision.key, Decision.at, Decision.state, Decision.outcome, most=MOST_CASES + 1
    )
    for id_, _, key, at, state, outcome in listed:
        found += 1
        if state not in (None, ERASED_JSON):
            audited = audits.of(id_, key, at, state)
            vote = {"who": "audit", "labels": audited} if audited else {"who": BY_OUTCOME, "labels": outcome}
            votes[id_] = vote if vote["labels"] else None
    if found > MOST_CASES:
        raise Conflict(f"Over {MOST_CASES:,} decisions pass these filters. Choose fewer, or download them.")
    lock(session, project)
    if not (rows := read_audited(session, votes)):
        raise Conflict("None of these decisions has its text." if found else "No decision passes these filters.")
    dataset = Dataset(project_id=project.id, name=work.job.params["name"])
    questions = _shared_wording(session, project, {row.revision for row in rows})
    version = store_as_dataset(session, work.actor, dataset, "production", rows, questions, [_PICKED])
    left_out = [f"Left out: {count(found - len(rows), 'decision')} with no text."] * (found > len(rows))
    version.warnings = [_PICKED, *left_out, *version.warnings]
    return {"dataset_id": dataset.id, "version": version.number}


def _shared_wording(session: Session, project: Project, numbers: set[int]) -> Questions:
    """Give the questions that all these revisions ask, or none if they differ or a decision has no revision."""
    revisions = select(Revision).where(Revision.project_id == project.id, Revision.number.in_(numbers))
    wordings = [revision.document.get("definitions", {}) for revision in session.scalars(revisions)]
    return wordings[0] if len(wordings) == len(numbers) and len(set(map(to_json, wordings))) == 1 else {}
