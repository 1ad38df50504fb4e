"""A month of synthetic traffic for the sample project, with weekly audits. The demo model falls in the last week."""

import random
from datetime import datetime, timedelta

from sqlalchemy import update

from app.audits import finishing, plans
from app.audits import service as audits
from app.audits.schemas import NewAudit, NewPlan
from app.db.tables.audits import Audit
from app.db.tables.base import now
from app.db.tables.monitors import Check
from app.db.tables.projects import OutcomeKind, Project
from app.decisions.outcomes import take_outcomes
from app.decisions.service import take_sent
from app.jobs.turns import Work
from app.sample.tickets import tickets
from jevboard.evals.questions import Questions
from jevboard.jev.demo import DEMO_VERSIONS, DemoModel

WEEKS = 4
_DECISIONS, _AUDITED = 420, 200  # a week
_WEEK = timedelta(weeks=1)


def add_traffic(work: Work, project: Project, questions: Questions) -> None:
    session, actor = work.session, work.actor
    project.escalation_minutes, project.escalation_cost, project.wrong_cost = 4, 2, 6
    project.outcomes = OutcomeKind.INDEPENDENT
    plans.set_plan(session, actor, project, NewPlan(size=_AUDITED, cron="0 6 * * 1"))
    for week in range(WEEKS):
        end, chance = now() - _WEEK * (WEEKS - 1 - week), random.Random(week)
        model = DemoModel(DEMO_VERSIONS[week == WEEKS - 1])
        rows = [row for row in tickets(_DECISIONS, 100 + week) if len(row["labels"]) == len(questions)]
        sent = [
            {"id": f"synthetic-{week}-{number}", "at": (end - _WEEK * chance.random()).isoformat(), "revision": 1}
            | {"answers": model.ask(row["state"], questions).answers, "model": model.version}
            | {"state": row["state"], "meta": row["meta"]}
            for number, row in enumerate(rows)
        ]
        take_sent(session, project, sent)
        take_outcomes(
            session, project, [{"id": one["id"], "labels": row["labels"]} for one, row in zip(sent, rows, strict=True)]
        )
        audit = audits.draw(session, actor, project, NewAudit(size=_AUDITED, seed=week))
        assert audit.queue
        finishing.finish(session, actor, audit.queue)
        _date(work, audit, end)
        work.save()


def _date(work: Work, audit: Audit, moment: datetime) -> None:
    audit.created_at = audit.finished_at = moment
    work.session.execute(update(Check).filter_by(id=audit.check_id).values(created_at=moment))
