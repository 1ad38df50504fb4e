"""Removing rows in bulk. What holds them is first set aside in one short transaction, so nobody sees it half gone."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db.engine import engine
from app.core.db.tables.audits import Audit
from app.core.db.tables.baselines import Baseline, Prediction
from app.core.db.tables.datasets import Row, Upload
from app.core.db.tables.decisions import Decision
from app.core.db.tables.monitors import Check, Tick
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import Queue
from app.core.db.tables.runs import MissNote, Run, RunRow, RunStatus
from app.core.db.tables.webhooks import Event
from app.core.jobs.batches import delete_in_batches, in_batches
from app.core.jobs.turns import Work
from app.core.settings import settings
from app.monitoring.decisions import text_index

log = logging.getLogger(__name__)

REWRITTEN_BYTES = 50 * 2**20


def set_runs_aside(session: Session, runs: Select[int]) -> list[int]:
    """Hide and cancel runs. A worker stops when it next looks, and still stores the answers that it has paid for."""
    session.execute(delete(Queue).where(Queue.run_id.in_(runs)))
    for reference in (Tick.run_id, Check.run_id, Run.source_id, Queue.sample_run_id, Audit.run_id):
        session.execute(update(reference.class_).where(reference.in_(runs)).values({reference: None}))
    aside = {"hidden": True, "status": RunStatus.CANCELLED, "error": None}
    loose = {"dataset_version_id": None, "question_set_id": None, "source_id": None}
    return list(session.scalars(update(Run).where(Run.id.in_(runs)).values(**aside, **loose).returning(Run.id)))


def set_uploads_aside(session: Session, which: ColumnElement[bool]) -> list[int]:
    return list(session.scalars(update(Upload).where(which).values(dataset_id=None, filename="").returning(Upload.id)))


def purge(work: Work, runs: Sequence[int], uploads: Sequence[int]) -> None:
    """Delete runs and uploads that have been set aside, in batches. Any that are gone already are passed over."""
    session, runs = work.session, _unshared(work.session, runs)
    rows = session.scalar(select(func.sum(Upload.rows)).where(Upload.id.in_(uploads))) or 0
    if uploads and settings().sqlite_file:
        # Deleting makes SQLite move the neighbouring rows, and secure_delete misses the copies that this leaves.
        # A value of the same length is overwritten where it lies.
        blank = {column: func.printf("%.*c", func.length(column), " ") for column in (Row.state, Row.meta, Row.labels)}
        work.save(stage="erasing the text", done=0, total=rows)
        for upload_id in uploads:
            in_batches(work, Row.number, Row.upload_id == upload_id, update(Row).values(blank).where)
    rows += session.scalar(select(func.sum(Run.rows_done)).where(Run.id.in_(runs), Run.holder_id.is_(None))) or 0
    work.save(stage="deleting", done=0, total=rows)
    for upload_id in uploads:
        delete_in_batches(work, Row.number, Row.upload_id == upload_id)
        session.execute(delete(Upload).where(Upload.id == upload_id))
    for run_id in runs:
        delete_in_batches(work, RunRow.position, RunRow.run_id == run_id)
        session.execute(delete(Run).where(Run.id == run_id))


def purge_project(work: Work, project_id: int) -> None:
    def ids(table: Any) -> Sequence[int]:
        return work.session.scalars(select(table.id).where(table.project_id == project_id)).all()

    purge(work, ids(Run), ids(Upload))
    work.save(stage="deleting the rest", total=None)
    for baseline_id in ids(Baseline):
        delete_in_batches(work, Prediction.state_hash, Prediction.baseline_id == baseline_id)
    text_index.forget_project(work.session, project_id)
    for large in (Decision, MissNote, Event, Check):
        delete_in_batches(work, large.id, large.project_id == project_id)
    work.session.execute(delete(Project).where(Project.id == project_id))


def _unshared(session: Session, runs: Sequence[int]) -> Sequence[int]:
    """List the runs that can go. One whose rows a rescored run shares stays hidden until the last such run goes."""
    holders = select(Run.holder_id).where(Run.id.in_(runs)).correlate(None)
    shared = select(Run.holder_id).where(Run.holder_id.is_not(None), ~Run.hidden).correlate(None)
    going = select(Run.id).where(Run.hidden, Run.id.in_(runs) | Run.id.in_(holders), Run.id.not_in(shared))
    return session.scalars(going.order_by(Run.id)).all()


def leave_no_trace() -> None:
    """Empty SQLite's write-ahead log, which holds old copies of pages. A small database is also rewritten whole."""
    if (file := settings().sqlite_file) is None:
        return
    rewrite(REWRITTEN_BYTES)
    if not empty_the_log():
        log.warning(
            "A long read kept %s-wal from being emptied, so deleted text may be in it until the next stop.", file
        )


def rewrite(most_bytes: float = math.inf) -> bool:
    """Rewrite SQLite's file, and say whether that worked. It needs room on the disk, which there may not be."""
    with suppress(OperationalError), engine().connect() as connection:
        run = connection.exec_driver_sql
        if run("PRAGMA page_count").scalar_one() * run("PRAGMA page_size").scalar_one() <= most_bytes:
            run("VACUUM")
            return True
    return False


def empty_the_log() -> bool:
    """Try to empty SQLite's log. Writers wait while that waits for readers, so it tries briefly and often."""
    with engine().connect() as connection:
        run = connection.exec_driver_sql
        patience = run("PRAGMA busy_timeout").scalar_one()
        run("PRAGMA busy_timeout=250")
        try:
            for _ in range(40):
                if not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one():
                    return True
                time.sleep(0.25)
        finally:
            run(f"PRAGMA busy_timeout={patience}")
    return False
