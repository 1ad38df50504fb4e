"""The sample project's weeks in production: its promise is proven, falls after a launch, and is proven again."""

import random
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select, update

from app.core.db.tables.audits import Audit
from app.core.db.tables.base import now
from app.core.db.tables.decisions import Decision, Stream
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.core.jobs.turns import Work
from app.housekeeping.sample.backdating import backdated
from app.housekeeping.sample.tickets import GOAL, tickets
from app.monitoring.audits import finishing, plans, pooling
from app.monitoring.audits import service as audits
from app.monitoring.audits.schemas import NewAudit, NewPlan
from app.monitoring.decisions.service import take_sent
from app.publishing.revisions.schemas import Destination
from app.publishing.revisions.service import publish
from app.runs.queues.items import cast
from app.runs.queues.service import listed_items
from jevboard.evals.goals import Goal
from jevboard.evals.questions import Questions
from jevboard.jev.demo import DEMO_VERSIONS, DemoModel

WEEKS = 8
_LAUNCH, _NEW_GATES = 3, 5  # the weeks that begin with them, from 0
_DECISIONS, _AUDITED = 600, 200  # a week
_LAST_AUDIT = 20  # items, which are left for the visitor to label
_WEEK = timedelta(weeks=1)
_LABELER = {"who": "sample", "name": "Synthetic labels", "skip": None}


def add_traffic(work: Work, project: Project, questions: Questions) -> None:
    session, actor, today, revision = work.session, work.actor, now(), 1
    project.escalation_minutes, project.escalation_cost, project.wrong_cost = 4, 2, 6
    for week in range(WEEKS):
        end = today - _WEEK * (WEEKS - 1 - week)
        with backdated(session, project, end):
            truth = _log_a_week(work, project, questions, week, end, revision)
            last = week == WEEKS - 1
            audit = audits.draw(session, actor, project, NewAudit(size=_LAST_AUDIT if last else _AUDITED, seed=week))
            if not last:
                _label(work, audit, truth)
            if week + 1 == _NEW_GATES:
                run = pooling.pool_since_fall(session, actor, session.get_one(Check, audit.check_id))
                note = "Certified on the audits since the fall, which began with the receipt scanner's launch."
                revision = publish(session, actor, run, Goal(**GOAL), Destination(note=note))[0].number
        if not last:  # or the weeks so far would look like traffic that has stopped
            session.execute(update(Stream).filter_by(project_id=project.id).values(silent_after=None))
        work.save()
    plans.set_plan(session, actor, project, NewPlan(size=_AUDITED, cron="0 6 * * 1"))


def _log_a_week(
    work: Work, project: Project, questions: Questions, week: int, end: datetime, revision: int
) -> dict[str, dict[str, Any]]:
    """Log a week's decisions, and return their right answers by id."""
    chance, model = random.Random(week), DemoModel(DEMO_VERSIONS[0])
    rows = {
        f"synthetic-{week}-{number}": row
        for number, row in enumerate(tickets(_DECISIONS, 100 + week, launched=week >= _LAUNCH))
        if row["labels"].keys() >= questions.keys()
    }
    sent = [
        {"id": key, "at": (end - _WEEK * chance.random()).isoformat(), "revision": revision}
        | {"answers": model.ask(row["state"], questions).answers, "model": model.version}
        | {"state": row["state"], "meta": row["meta"]}
        for key, row in rows.items()
    ]
    take_sent(work.session, project, sent)
    return {key: {qid: row["labels"][qid] for qid in questions} for key, row in rows.items()}


def _label(work: Work, audit: Audit, truth: dict[str, dict[str, Any]]) -> None:
    assert audit.queue
    items = select(Decision.id, Decision.key).where(Decision.id.in_(audit.drawn[: audit.size]))
    keys = dict(work.session.execute(items).all())
    for item in work.session.scalars(listed_items(audit.queue)).all():
        cast(item, _LABELER | {"labels": truth[keys[audit.drawn[item.subject]]]})
    finishing.finish(work.session, work.actor, audit.queue)
