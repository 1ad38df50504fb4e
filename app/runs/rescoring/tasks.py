from sqlalchemy import update
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import JobKind
from app.core.db.tables.runs import UNFINISHED, Run, RunStatus
from app.core.jobs.service import failure_of
from app.core.jobs.turns import Work, handler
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
