from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.accounts import Role
from app.core.db.tables.jobs import UNENDED, Job, JobKind
from app.core.db.tables.runs import UNFINISHED, Run, RunKind, RunStatus
from app.core.jobs import registry
from app.core.jobs.service import failure_of, turn_at
from app.core.jobs.turns import Work, handler
from app.core.kit.actors import Actor
from app.runs.rescoring import rescoring


def _give_up(session: Session, work: Work) -> None:
    failure = failure_of(work.job) if work.job.error else None
    error = failure and " ".join([failure.detail, *(problem.message for problem in failure.problems)])
    unfinished = update(Run).where(Run.id == work.job.subject_id, Run.status.in_(UNFINISHED))
    session.execute(unfinished.values(status=RunStatus.FAILED if error else RunStatus.CANCELLED, error=error))


@handler(JobKind.RESCORE, _give_up)
def rescore(session: Session, work: Work) -> None:
    begin = update(Run).where(Run.id == work.job.subject_id, Run.status.in_(UNFINISHED))
    if run := session.scalar(begin.values(status=RunStatus.RUNNING).returning(Run)):
        work.save(stage="Reading the labels")
        rescoring.count_again(session, run, lambda done, total: work.save(done=done, total=total))


@registry.reconciler
def rescores_without_a_job() -> list[registry.Turn]:
    """Those that were resumed, or left unfinished by an older release."""
    has_one = exists().where(Job.kind == JobKind.RESCORE, Job.subject_id == Run.id, Job.state.in_(UNENDED))
    waiting = select(Run).where(Run.kind == RunKind.RESCORE, Run.status.in_(UNFINISHED), ~has_one)
    with transaction() as session:
        runs = session.scalars(waiting).all()
        return [turn_at(rescoring.start_job(session, Actor(run.author, Role.EDITOR), run)) for run in runs]
