"""The sample project: synthetic tickets, taken by the demo model through the same steps as anyone's data."""

import io
import json
import time
from datetime import timedelta
from itertools import count

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.jobs import UNENDED, WORKING, Job, JobKind
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import UNFINISHED, Run
from app.core.jobs import service as jobs
from app.core.jobs.status import worker_alive
from app.core.jobs.turns import Work, take_turn
from app.core.jobs.waiting import look_at
from app.core.kit.actors import Actor
from app.data.imports.service import ImportOrder, import_rows
from app.data.questions.service import create_question_set
from app.experiments.baselines.schemas import NewBaseline
from app.experiments.baselines.service import create_baseline
from app.housekeeping.sample.backdating import backdated
from app.housekeeping.sample.tickets import BASELINE, GOAL, QUESTIONS, REWORDED_QUESTIONS, tickets
from app.housekeeping.sample.traffic import WEEKS, add_traffic
from app.monitoring.monitors import ticks
from app.monitoring.monitors.schemas import NewMonitor
from app.monitoring.monitors.service import create_monitor
from app.projects.service import NewProject, create_project
from app.publishing.revisions.schemas import Destination
from app.publishing.revisions.service import publish
from app.runs.asking.schemas import NewRun, Repeat
from app.runs.asking.service import repeat, start_run
from app.runs.asking.tasks import work_to_the_end
from jevboard.evals.goals import Goal
from jevboard.formats.config import parse_config
from jevboard.jev.demo import DEMO_VERSIONS

_LABELED_ROWS, _SEED = 600, 6
_LEFT_TO_COMMAND_SECONDS = 60


def start_sample(session: Session, actor: Actor, delay: float = 0.0) -> Job:
    """Start adding the sample. The job's result has the project's `slug`, be it new or there already."""
    under_way = session.scalar(select(Job).where(Job.kind == JobKind.SAMPLE, Job.state.in_(WORKING)))
    return under_way or jobs.start(session, JobKind.SAMPLE, actor, None, "Adding the sample project", delay=delay)


def add_sample_and_wait(actor: Actor) -> str:
    """Add the sample for the `demo` command, which also works before any worker has started. Return its slug.

    With no worker the command does the job itself. The job's turn is then delayed, so that a worker which starts
    meanwhile takes it only if the command was killed.
    """
    with transaction() as session:
        job = start_sample(session, actor, delay=0 if worker_alive(session) else _LEFT_TO_COMMAND_SECONDS)
    while job.state in UNENDED and not job.stuck:
        with transaction() as session:
            alone = not worker_alive(session)
        if alone:
            take_turn(job.id)
        time.sleep(0.05)
        job = look_at(job.id)
    if failure := jobs.failure_of(job):
        raise failure
    return str(job.result["slug"])


def add_sample(session: Session, work: Work) -> dict[str, str]:
    """Add the sample project. That takes seconds, so after an interruption it starts again."""
    discard_sample(session, work)
    project = session.scalar(select(Project).where(Project.demo_version.is_not(None), ~Project.hidden))
    if project is None:
        taken = set(session.scalars(select(Project.slug)))
        slug = next(slug for n in count(1) if (slug := "sample" if n == 1 else f"sample-{n}") not in taken)
        project = create_project(session, NewProject(slug=slug, name="Sample: ticket routing"))
        project.demo_version = DEMO_VERSIONS[0]
        project.created_at = began = now() - timedelta(weeks=WEEKS, days=1)
        work.save({"project": project.id})
        with backdated(session, project, began):
            questions = _measure_and_publish(work, project)
        add_traffic(work, project, questions.questions)
        _add_monitor(work, project)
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
    file = io.BytesIO("\n".join(map(json.dumps, tickets(_LABELED_ROWS, _SEED))).encode())
    order = ImportOrder(filename="synthetic-tickets.jsonl", name="Synthetic tickets", question_set_id=first.id)
    rows = import_rows(session, actor, project, file, order)
    run = _finish(
        work, start_run(session, actor, project, NewRun(dataset_id=rows.dataset_id, question_set_id=first.id))
    )
    better = _finish(work, repeat(session, actor, run, Repeat(question_set_id=second.id)))
    publish(
        session,
        actor,
        better,
        Goal(**GOAL),
        Destination(note="The first gates, from the demo model on synthetic tickets."),
    )
    work.save()
    return second


def _add_monitor(work: Work, project: Project) -> None:
    """Ask the labeled rows again each week, which would show a change in the model."""
    session, actor = work.session, work.actor
    rows = session.scalars(select(Dataset).filter_by(project_id=project.id).order_by(Dataset.id).limit(1)).one()
    weekly = NewMonitor(dataset_id=rows.id, cron="0 6 * * 1", name="Weekly check of the model")
    monitor = create_monitor(session, actor, project, weekly)
    _finish(work, ticks.run_now(session, actor.name, monitor))
    ticks.judge(session, monitor)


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
