"""The sample project: synthetic tickets, taken by the demo model through the same steps as anyone's data."""

import io
import json
import time
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.baselines.schemas import NewBaseline
from app.baselines.service import create_baseline
from app.db.tables.base import ProjectRecord, now
from app.db.tables.datasets import Dataset, DatasetVersion
from app.db.tables.jobs import WORKING, Job, JobKind
from app.db.tables.projects import Project, QuestionSet
from app.db.tables.runs import UNFINISHED, Run
from app.imports.service import Incoming, import_rows
from app.jobs import service as jobs
from app.jobs.status import worker_alive
from app.jobs.turns import Work
from app.kit.actors import Actor
from app.monitors import ticks
from app.monitors.schemas import NewMonitor
from app.monitors.service import create_monitor
from app.projects.service import NewProject, create_project
from app.questions.service import create_question_set
from app.runs.schemas import NewRun, Repeat
from app.runs.service import repeat, start_run
from app.runs.tasks import work_to_the_end
from app.sample.tickets import BASELINE, GOAL, QUESTIONS, REWORDED_QUESTIONS, tickets
from app.sample.traffic import add_traffic
from app.thresholds.service import publish
from jevboard.evals.goals import Goal
from jevboard.formats.config import parse_config
from jevboard.jev.demo import DEMO_VERSIONS

_LABELED_ROWS = 600
_WEEKLY_ROWS = 300
_WEEKS = 5


def start_sample(session: Session, actor: Actor) -> Job:
    """Its result's `slug` is the sample project's, be it new or there already."""
    under_way = session.scalar(select(Job).where(Job.kind == JobKind.SAMPLE, Job.state.in_(WORKING)))
    return under_way or jobs.start(session, JobKind.SAMPLE, actor, None, "Adding the sample project")


def add_sample(session: Session, work: Work) -> dict[str, str]:
    """It takes seconds, so after an interruption it starts again."""
    discard_sample(session, work)
    project = session.scalar(select(Project).where(Project.demo_version.is_not(None), ~Project.hidden))
    if project is None:
        taken = set(session.scalars(select(Project.slug)))
        slug = next(slug for n in count(1) if (slug := "sample" if n == 1 else f"sample-{n}") not in taken)
        project = create_project(session, NewProject(slug=slug, name="Sample: ticket routing"))
        project.demo_version = DEMO_VERSIONS[0]
        work.save({"project": project.id})
        questions = _measure_and_publish(work, project)
        _watch(work, project, questions)
        add_traffic(work, project, questions.questions)
    return {"slug": project.slug}


def discard_sample(session: Session, work: Work) -> None:
    if project_id := work.job.cursor.get("project"):
        session.execute(delete(Project).where(Project.id == project_id))


def _measure_and_publish(work: Work, project: Project) -> QuestionSet:
    session, actor = work.session, work.actor
    first = create_question_set(session, actor, project, parse_config(QUESTIONS), "First wording")
    second = create_question_set(session, actor, project, parse_config(REWORDED_QUESTIONS), "Second wording")
    create_baseline(session, actor, project, NewBaseline(**BASELINE, question_set_id=first.id))
    work.save()
    rows = import_rows(session, actor, project, _file(tickets(_LABELED_ROWS, 0), first), "Synthetic tickets")
    run = _finish(
        work, start_run(session, actor, project, NewRun(dataset_id=rows.dataset_id, question_set_id=first.id))
    )
    _finish(work, repeat(session, actor, run, Repeat(question_set_id=second.id)))
    publish(session, actor, run, Goal(**GOAL), note="The first gates, from the demo model on synthetic tickets.")
    work.save()
    return first


def _watch(work: Work, project: Project, questions: QuestionSet) -> None:
    """Each week brings new tickets and a check. Before the last, the alias moves to the worse version."""
    session, actor = work.session, work.actor
    name = "Synthetic weekly tickets"
    dataset = import_rows(session, actor, project, _file(tickets(_WEEKLY_ROWS, 1), questions), name).dataset
    weekly = NewMonitor(dataset_id=dataset.id, cron="0 6 * * 1", rows="new", name="Weekly check")
    monitor = create_monitor(session, actor, project, weekly)
    for week in range(1, _WEEKS + 1):
        _let_a_week_pass(session, project)
        if week > 1:
            import_rows(session, actor, project, _file(tickets(_WEEKLY_ROWS, week), questions), dataset=dataset)
        if week == _WEEKS:
            project.demo_version = DEMO_VERSIONS[1]
        work.save()
        _finish(work, ticks.run_now(session, actor.name, monitor))
        ticks.judge(session, monitor)
        work.save()
        session.expire_all()
    session.refresh(project)


def _file(rows: list[dict[str, Any]], questions: QuestionSet) -> Incoming:
    return Incoming(io.BytesIO("\n".join(map(json.dumps, rows)).encode()), "synthetic-tickets.jsonl", questions)


def _finish(work: Work, run: Run) -> Run:
    """Wait for the worker where there is one, and otherwise do its work."""
    work.save()
    for polls in count(1):
        if run.status not in UNFINISHED:
            break
        if worker_alive(work.session):
            time.sleep(0.05)
        else:
            work_to_the_end(run.id)
        if polls % 20 == 0:
            work.save()
        work.session.refresh(run)
    work.session.expire_all()
    return run


def _let_a_week_pass(session: Session, project: Project) -> None:
    """Move the project's past back, so that its history has a shape. The audit log keeps the real times."""
    queries = [select(kind).where(kind.project_id == project.id) for kind in ProjectRecord.__subclasses__()]
    versions = select(DatasetVersion).join(Dataset).where(Dataset.project_id == project.id)
    for record in [
        project,
        *session.scalars(versions),
        *(found for query in queries for found in session.scalars(query)),
    ]:
        for name, value in list(vars(record).items()):
            if isinstance(value, datetime) and value <= now():
                setattr(record, name, value - timedelta(weeks=1))
