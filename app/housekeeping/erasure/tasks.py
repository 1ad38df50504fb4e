"""Doing an erasure, in steps that can each be done again. The cursor has the plans, and never the text."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.baselines import Baseline
from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.erasures import UPKEEP, Erasure, ErasureKind
from app.core.db.tables.jobs import UNENDED, Job, JobKind, JobState
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunStatus
from app.core.jobs import files, registry
from app.core.jobs import service as jobs
from app.core.jobs.batches import give_way
from app.core.jobs.fence import Interrupted
from app.core.jobs.turns import Work, handler
from app.core.kit.actors import log_activity
from app.core.settings import settings
from app.data.datasets import search
from app.data.datasets.rows import StoredRow, as_uploaded
from app.data.imports import staging
from app.experiments.baselines.predictions import read_before_erasure
from app.housekeeping.erasure import decisions, expiry, mentions, rows, runs, scores, stand_ins
from app.housekeeping.erasure.service import in_words, start_upkeep
from app.housekeeping.erasure.targets import Target
from app.housekeeping.removal import purging
from app.housekeeping.removal.plans import runs_on

_WITH_FILES = (
    JobKind.DATASET_IMPORT,
    JobKind.LABEL_MERGE,
    JobKind.CACHE_IMPORT,
    JobKind.BASELINE_IMPORT,
    JobKind.DECISION_IMPORT,
    JobKind.DECISION_COPY,
    JobKind.EXPORT,
)
_NOT_REWRITTEN = "SQLite's file could not be rewritten, perhaps for want of room, so fragments may remain. Erase again."


@dataclass(frozen=True)
class _Erasing:
    """An erasure that is under way. Only one by text or by meta has a `target`."""

    work: Work
    project: Project
    erasure: Erasure
    target: Target | None

    @property
    def plans(self) -> list[rows.Plan]:
        return [rows.Plan(**plan) for plan in self.work.job.cursor.get("plans", ())]


def _stop_files(this: _Erasing) -> None:
    """Stop the jobs that have files, and remove all waiting files unread, since any may be compressed."""
    session, dataset_id = this.work.session, this.erasure.dataset_id
    if this.erasure.kind in UPKEEP:
        return

    def concerned(job: Job) -> bool:
        if dataset_id and job.params.get("dataset_id") != dataset_id:
            return False
        if job.finished_at and this.target and this.target.mentioned_in(job.params):
            return True
        keeps_a_file = job.state != JobState.DONE or job.kind in (JobKind.EXPORT, JobKind.LABEL_MERGE)
        return job.kind in _WITH_FILES and keeps_a_file

    if not this.work.job.cursor.get("files_stopped"):
        jobs.erase(session, Job.project_id == this.project.id, concerned)
        staged = StagedFile.dataset_id == dataset_id if dataset_id else StagedFile.project_id == this.project.id
        staging.forget(session, staged)
        this.work.save({"files_stopped": True})
    # Until these have ended, rows that belong to no dataset are still stored.
    ending = (Job.kind == JobKind.DELETION) | (Job.state == JobState.STOPPING)
    _wait_for_jobs(this, Job.kind != JobKind.ERASURE, ending)
    files.remove_all_but(set(session.scalars(select(Job.file).where(Job.state.in_(UNENDED)))))


def _wait_for_jobs(this: _Erasing, *which: ColumnElement[bool]) -> None:
    """End the turn unless these jobs of the project have ended. They may need its place among the worker's jobs."""
    others = select(Job.id).where(Job.project_id == this.project.id, Job.state.in_(UNENDED), *which)
    if this.work.session.scalar(others):
        this.work.save()
        raise Interrupted


def _erase_decisions(this: _Erasing) -> None:
    """Erase the decisions. They go before the rows, since finishing an audit copies decisions into a dataset."""
    if this.target:
        decisions.erase(this.work, this.project, this.target)


def _plan(this: _Erasing) -> None:
    """Find the rows that go from each dataset, and keep those plans in the cursor."""
    work, cursor = this.work, this.work.job.cursor
    datasets = select(Dataset).where(Dataset.project_id == this.project.id, Dataset.id > cursor.get("planned", 0))
    if this.erasure.kind == ErasureKind.LEFTOVERS:
        return
    if this.erasure.kind == ErasureKind.DATASET:
        datasets = datasets.where(Dataset.id == this.erasure.dataset_id)
    for dataset in work.session.scalars(datasets.order_by(Dataset.id)).all():
        if this.erasure.kind != ErasureKind.RETENTION:
            plan = rows.plan_for(work, dataset, this.target)
        elif expired := expiry.expired_rows(work.session, this.project, dataset):
            plan = rows.plan_of_rows(work.session, dataset, expired, keep_meta=this.project.keep_meta)
        else:
            continue
        work.save({"planned": dataset.id, "plans": [asdict(one) for one in (*this.plans, plan) if one.spans]})


def _blank(this: _Erasing) -> None:
    _let_rules_read(this)
    _forget_cached(this)
    this.work.save(done=0, total=sum(plan.rows for plan in this.plans))
    for plan in this.plans:
        rows.blank(this.work, plan)


def _let_rules_read(this: _Erasing) -> None:
    """Score the rules baselines on the rows' runs for the last time, so that their verdicts stay as they are."""
    session = this.work.session
    ruled = select(Baseline).where(Baseline.project_id == this.project.id, Baseline.rules.is_not(None))
    baselines = session.scalars(ruled).all()
    erased = [dataset.id for dataset in stand_ins.erased_datasets(session, this.project)]
    done = select(Run).where(Run.id.in_(runs_on(*erased)), Run.status == RunStatus.DONE).order_by(Run.id)
    for run in session.scalars(done).all() if baselines else ():
        for baseline in baselines:
            read_before_erasure(session, run, baseline)
            this.work.save()


def _forget_cached(this: _Erasing) -> None:
    """Take the rows' answers out of the cache, while their keys can still be worked out from the text."""
    session = this.work.session
    if not (gone := _gone(this)):
        return
    finder = scores.CacheFinder(session, this.project)
    for page in _pages(this):
        with give_way():
            finder.forget(session, [row for row in page if row.state_hash in gone and not row.erased])
            this.work.save()


def _pages(this: _Erasing) -> Iterator[list[StoredRow]]:
    return (as_uploaded(this.work.session, plan.dataset_id, page) for plan in this.plans for page in plan.pages())


def _gone(this: _Erasing) -> set[str]:
    """Give the hashes of the planned rows whose state no row that stays has too."""
    hashes = stand_ins.as_numbers([row.state_hash for page in _pages(this) for row in page])
    return set(stand_ins.as_texts(stand_ins.without_a_copy(this.work.session, this.project, hashes)))


def _erase_traces(this: _Erasing) -> None:
    dataset_ids = [plan.dataset_id for plan in this.plans]
    runs.wait_for_turns(this.work, dataset_ids, datetime.fromisoformat(this.work.job.cursor["at"]))
    if this.erasure.kind == ErasureKind.RETENTION:
        downloads = (Job.project_id == this.project.id) & (Job.kind == JobKind.EXPORT)
        jobs.erase(this.work.session, downloads, lambda job: job.params.get("dataset_id") in dataset_ids)
    this.work.save(done=0, total=sum(plan.rows for plan in this.plans))
    for plan in this.plans:
        runs.erase_traces(this.work, this.project, plan, with_notes=this.target is not None)


def _erase_imported(this: _Erasing) -> None:
    work = this.work
    waiting = runs.imported_runs([this.project.id]).where(Run.id > work.job.cursor.get("run", 0)).order_by(Run.id)
    if this.target and (left := work.session.scalars(waiting).all()):
        hashes = _gone(this)
        for run_id in left:
            matched = runs.erase_imported(work, this.project, run_id, this.target, hashes)
            work.save({"run": run_id, "imported": work.job.cursor.get("imported", 0) + matched})


def _replace_hashes(this: _Erasing) -> None:
    """Give a stand-in to every erased state of the project that needs one, whichever erasure it was that took it."""
    work, session = this.work, this.work.session
    if this.erasure.stand_ins is None:
        this.erasure.stand_ins = stand_ins.draw(session, this.project).to_bytes()
        work.save()
    if this.erasure.stand_ins:
        drawn = stand_ins.StandIns.from_bytes(this.erasure.stand_ins)
        erased = stand_ins.erased_datasets(session, this.project)
        changed = [dataset.id for dataset in erased if stand_ins.replace_in_dataset(work, dataset, drawn)]
        stand_ins.replace_in_records(work, this.project, drawn)
        runs.wait_for_turns(work, changed, now())
        # A run without a dataset was imported, or is kept for the rescored runs that share its rows.
        concerned = Run.id.in_(runs_on(*changed)) | Run.dataset_version_id.is_(None)
        owners = select(Run).where(Run.project_id == this.project.id, Run.holder_id.is_(None), concerned)
        for run in session.scalars(owners.order_by(Run.id).execution_options(populate_existing=True)).all():
            scores.replace_in_run(work, run, drawn)
    this.erasure.stand_ins = None


def _forget_words(this: _Erasing) -> None:
    if this.target:
        mentions.scrub(this.work, this.project, this.target)
    for _ in search.index().drop_stale(this.work.session):
        this.work.save()
    this.erasure.wanted = None


def _rewrite(this: _Erasing) -> None:
    """Rewrite SQLite's file, since moving rows about has left copies of them in the unused parts of its pages."""
    if this.erasure.kind == ErasureKind.RETENTION:  # it comes daily, so a large database is not held up for it
        purging.leave_no_trace()
    elif settings().sqlite_file:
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
    ("replacing hashes", _replace_hashes),
    ("erasing from notes", _forget_words),
    ("rewriting the database", _rewrite),
]


def erase(session: Session, work: Work) -> None:
    erasure, project = session.get(Erasure, work.job.subject_id), session.get(Project, work.job.project_id)
    if erasure is None or project is None or project.hidden:
        return
    this = _Erasing(work, project, erasure, Target(**erasure.wanted) if erasure.wanted else None)
    # Two erasures at once could give one state two stand-ins.
    _wait_for_jobs(this, Job.kind == JobKind.ERASURE, Job.id < work.job.id)
    first = work.job.cursor.get("step", 0)
    for number, (stage, step) in enumerate(_STEPS[first:], first + 1):
        work.save(stage=stage, total=None)
        step(this)
        work.save({"step": number, "at": now().isoformat()})
    if erasure.kind in UPKEEP:
        session.delete(erasure)
        return
    erasure.rows = sum(plan.rows for plan in this.plans) + work.job.cursor.get("imported", 0)
    erasure.decisions, erasure.finished_at = work.job.cursor.get("decisions", 0), now()
    log_activity(session, work.actor, "erasure.finished", in_words(erasure), project)


# What is erased cannot be brought back, so the way to clear up after an erasure is to finish it.
handler(JobKind.ERASURE, clear_up=erase)(erase)
handler(JobKind.TEXT_RETENTION)(expiry.prune)


@registry.reconciler
def expired_text() -> list[registry.Turn]:
    with transaction() as session:
        return [jobs.turn_at(job) for job in [*expiry.start_due(session), *start_upkeep(session)]]
