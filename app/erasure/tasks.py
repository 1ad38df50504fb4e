"""Doing an erasure, in steps that can each be done again. The cursor has the plans, and never the text."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.datasets import search
from app.datasets.rows import as_uploaded
from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.datasets import Dataset, StagedFile
from app.db.tables.erasures import Erasure
from app.db.tables.jobs import UNENDED, Job, JobKind, JobState
from app.db.tables.projects import Project
from app.erasure import decisions, expiry, mentions, rows, runs
from app.erasure.service import in_words
from app.erasure.targets import Target
from app.imports import staging
from app.jobs import files, registry
from app.jobs import service as jobs
from app.jobs.turns import Work, handler, take_turn
from app.kit.actors import audit
from app.removal import purging
from app.settings import settings

_WITH_FILES = (
    JobKind.DATASET_IMPORT,
    JobKind.LABEL_MERGE,
    JobKind.CACHE_IMPORT,
    JobKind.BASELINE_IMPORT,
    JobKind.DECISION_IMPORT,
    JobKind.EXPORT,
)
_NOT_REWRITTEN = "SQLite's file could not be rewritten, perhaps for want of room, so fragments may remain. Erase again."


@dataclass(frozen=True)
class _Erasing:
    """With no `target`, it empties a dataset."""

    work: Work
    project: Project
    erasure: Erasure
    target: Target | None

    @property
    def plans(self) -> list[rows.Plan]:
        return [rows.Plan(**plan) for plan in self.work.job.cursor.get("plans", ())]


def _stop_files(this: _Erasing) -> None:
    """A file may be compressed or a spreadsheet, so all that wait are removed unread."""
    session, dataset_id = this.work.session, this.erasure.dataset_id

    def concerned(job: Job) -> bool:
        if dataset_id and job.params.get("dataset_id") != dataset_id:
            return False
        if job.finished_at and this.target and this.target.mentioned_in(job.params):
            return True
        return job.kind in _WITH_FILES and (
            job.state != JobState.DONE or job.kind in (JobKind.EXPORT, JobKind.LABEL_MERGE)
        )

    jobs.erase(session, Job.project_id == this.project.id, concerned)
    staging.forget(
        session, StagedFile.dataset_id == dataset_id if dataset_id else StagedFile.project_id == this.project.id
    )
    this.work.save()
    # Until these have ended, rows that belong to no dataset are still stored.
    ending = Job.state.in_(UNENDED), (Job.kind == JobKind.DELETION) | (Job.state == JobState.STOPPING)
    others = select(Job.id).where(Job.project_id == this.project.id, Job.kind != JobKind.ERASURE, *ending)
    while waiting := session.scalars(others).all():
        this.work.save()
        for job_id in waiting:
            take_turn(job_id)
        time.sleep(0.1)
    files.remove_all_but(set(session.scalars(select(Job.file).where(Job.state.in_(UNENDED)))))


def _erase_decisions(this: _Erasing) -> None:
    """Before the rows, since finishing an audit copies decisions into a dataset."""
    if this.target:
        decisions.erase(this.work, this.project, this.target)


def _plan(this: _Erasing) -> None:
    work, cursor = this.work, this.work.job.cursor
    datasets = select(Dataset).where(Dataset.project_id == this.project.id, Dataset.id > cursor.get("planned", 0))
    if this.target is None:
        datasets = datasets.where(Dataset.id == this.erasure.dataset_id)
    for dataset in work.session.scalars(datasets.order_by(Dataset.id)).all():
        plan = rows.plan_for(work, dataset, this.target)
        work.save({"planned": dataset.id, "plans": [asdict(one) for one in (*this.plans, plan) if one.spans]})


def _blank(this: _Erasing) -> None:
    this.work.save(done=0, total=sum(plan.rows for plan in this.plans))
    for plan in this.plans:
        rows.blank(this.work, plan)


def _erase_traces(this: _Erasing) -> None:
    runs.wait_for_turns(this.work, this.plans, datetime.fromisoformat(this.work.job.cursor["at"]))
    this.work.save(done=0, total=sum(plan.rows for plan in this.plans))
    for plan in this.plans:
        runs.erase_traces(this.work, this.project, plan)


def _erase_imported(this: _Erasing) -> None:
    work = this.work
    left = [run for run in runs.imported_runs(work.session, this.project.id) if run > work.job.cursor.get("run", 0)]
    if this.target and left:
        pages = (as_uploaded(work.session, plan.dataset_id, page) for plan in this.plans for page in plan.pages())
        hashes = {row.state_hash for page in pages for row in page}
        for run_id in left:
            matched = runs.erase_imported(work, this.project, run_id, this.target, hashes)
            work.save({"run": run_id, "imported": work.job.cursor.get("imported", 0) + matched})


def _forget_words(this: _Erasing) -> None:
    if this.target:
        mentions.scrub(this.work, this.project, this.target)
    for _ in search.index().drop_stale(this.work.session):
        this.work.save()
    this.erasure.wanted = None


def _rewrite(this: _Erasing) -> None:
    """Moving rows about has left copies of them in the unused parts of pages, which only a rewrite removes."""
    if settings().sqlite_file:
        rewritten = purging.rewrite()
        while not purging.empty_the_log():
            this.work.save()
        if not rewritten:
            this.erasure.warnings = [_NOT_REWRITTEN, *this.erasure.warnings]


# The cursor counts these, so a new one goes last or comes with a migration.
_STEPS: list[tuple[str, Callable[[_Erasing], None]]] = [
    ("removing waiting files", _stop_files),
    ("erasing decisions", _erase_decisions),
    ("finding rows", _plan),
    ("erasing rows", _blank),
    ("erasing from runs and queues", _erase_traces),
    ("erasing from imported runs", _erase_imported),
    ("erasing from notes", _forget_words),
    ("rewriting the database", _rewrite),
]


def erase(session: Session, work: Work) -> None:
    erasure, project = session.get(Erasure, work.job.subject_id), session.get(Project, work.job.project_id)
    if erasure is None or project is None or project.hidden:
        return
    this = _Erasing(work, project, erasure, Target(**erasure.wanted) if erasure.wanted else None)
    first = work.job.cursor.get("step", 0)
    for number, (stage, step) in enumerate(_STEPS[first:], first + 1):
        work.save(stage=stage, total=None)
        step(this)
        work.save({"step": number, "at": now().isoformat()})
    erasure.rows = sum(plan.rows for plan in this.plans) + work.job.cursor.get("imported", 0)
    erasure.decisions, erasure.finished_at = work.job.cursor.get("decisions", 0), now()
    audit(session, work.actor, "erasure.finished", in_words(erasure), project)


# What is erased cannot be brought back, so the way to clear up after an erasure is to finish it.
handler(JobKind.ERASURE, clear_up=erase)(erase)
handler(JobKind.TEXT_RETENTION)(expiry.prune)


@registry.reconciler
def expired_text() -> list[registry.Turn]:
    with transaction() as session:
        return [jobs.turn_at(job) for job in expiry.start_due(session)]
