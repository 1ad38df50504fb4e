"""Removing rows in bulk. What holds them is first set aside in one short transaction, so nobody sees it half gone."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Executable, Select, delete, func, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.db.engine import engine, transaction
from app.db.tables.base import now
from app.db.tables.datasets import Row, Upload
from app.db.tables.monitors import Check, Tick
from app.db.tables.runs import IMPORTING, Run, RunRow
from app.db.tables.thresholds import Revision
from app.settings import settings

log = logging.getLogger(__name__)

# What is set aside looks like an import under way, which nothing shows or works on. These tell it from a real one.
_DELETED_KIND = "deleted"
_DELETED_START = -1

FIRST_BATCH = 200
_BATCH_SECONDS = 0.1
REWRITTEN_BYTES = 50 * 2**20


def set_runs_aside(session: Session, runs: Select[int]) -> list[int]:
    """A worker stops at its next look at the status, and still stores the answers that it has paid for."""
    for reference in (Tick.run_id, Check.run_id, Run.source_id):
        session.execute(update(reference.class_).where(reference.in_(runs)).values({reference: None}))
    aside = {"status": IMPORTING, "kind": _DELETED_KIND, "created_at": now()}
    loose = {"dataset_version_id": None, "question_set_id": None, "source_id": None}
    return list(session.scalars(update(Run).where(Run.id.in_(runs)).values(**aside, **loose).returning(Run.id)))


def set_uploads_aside(session: Session, *which: ColumnElement[bool]) -> list[int]:
    aside = {"dataset_id": None, "start": _DELETED_START, "filename": "", "touched_at": now()}
    return list(session.scalars(update(Upload).where(*which).values(aside).returning(Upload.id)))


def left_aside(session: Session, before: datetime) -> tuple[list[int], list[int]]:
    """The runs and uploads that were set aside before then, and are still there."""
    runs = _aside().where(Run.created_at < before)
    uploads = select(Upload.id).where(Upload.dataset_id.is_(None), Upload.start == _DELETED_START)
    return list(session.scalars(runs)), list(session.scalars(uploads.where(Upload.touched_at < before)))


def purge(runs: Sequence[int], uploads: Sequence[int] = ()) -> None:
    if settings().sqlite_file:
        # Deleting makes SQLite move the neighbouring rows, and secure_delete misses the copies that this leaves.
        # A value of the same length is overwritten where it lies.
        blank = {column: func.printf("%.*c", func.length(column), " ") for column in (Row.state, Row.meta, Row.labels)}
        for upload_id in uploads:
            _in_batches(Row.number, Row.upload_id == upload_id, update(Row).values(blank).where)
    for upload_id in uploads:
        delete_in_batches(Row.number, Row.upload_id == upload_id)
        _commit(delete(Upload).where(Upload.id == upload_id))
    for run_id in _unshared(runs):
        delete_in_batches(RunRow.position, RunRow.run_id == run_id)
        # A publication that began before the run was set aside may have landed since. Its file stays as it is.
        late = update(Revision).where(Revision.run_id == run_id).values(run_id=None)
        _commit(late, delete(Run).where(Run.id == run_id))


def _unshared(runs: Sequence[int]) -> list[int]:
    """A run whose rows a rescored one shares stays aside, and goes with the last of those."""
    holders = select(Run.holder_id).where(Run.id.in_(runs)).correlate(None)
    with transaction() as session:
        return list(session.scalars(_aside().where(Run.id.in_(runs) | Run.id.in_(holders))))


def _aside() -> Select[int]:
    shared = select(Run.holder_id).where(Run.holder_id.is_not(None), Run.kind != _DELETED_KIND).correlate(None)
    return select(Run.id).where(Run.kind == _DELETED_KIND, Run.id.not_in(shared))


def delete_in_batches(key: Any, owned: ColumnElement[bool]) -> None:
    """`key` is a column that is unique among the `owned` rows of its table."""
    _in_batches(key, owned, delete(key.class_).where)


def leave_no_trace() -> None:
    """Empty SQLite's write-ahead log, which holds old copies of pages. A small database is also rewritten whole."""
    file = settings().sqlite_file
    if file is None:
        return
    with engine().connect() as connection:
        run = connection.exec_driver_sql
        if run("PRAGMA page_count").scalar_one() * run("PRAGMA page_size").scalar_one() <= REWRITTEN_BYTES:
            # It needs room on the disk, which may be what the deletion was meant to make.
            with suppress(OperationalError):
                run("VACUUM")
        # Writers wait while a checkpoint waits for readers, so it tries briefly and often.
        patience = run("PRAGMA busy_timeout").scalar_one()
        run("PRAGMA busy_timeout=250")
        try:
            for _ in range(40):
                if not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one():
                    return
                time.sleep(0.25)
        finally:
            run(f"PRAGMA busy_timeout={patience}")
    log.warning("A long read kept %s-wal from being emptied, so deleted text may be in it until the next stop.", file)


def _in_batches(key: Any, owned: ColumnElement[bool], change: Callable[..., Executable]) -> None:
    """Rows differ in size a thousandfold, so a batch is sized by how long the last one took."""
    size, rest = FIRST_BATCH, owned
    while True:
        with transaction() as session:
            last = session.scalar(select(key).where(rest).order_by(key).offset(size - 1).limit(1))
        began = time.monotonic()
        _commit(change(rest) if last is None else change(rest, key <= last))
        if last is None:
            return
        took = time.monotonic() - began
        size, rest = min(size * 2, 20_000) if took < _BATCH_SECONDS else max(size // 2, 20), owned & (key > last)
        if settings().sqlite_file:
            # Those who wait for SQLite's lock poll for it, and would never find it free.
            time.sleep(min(took, _BATCH_SECONDS))


def _commit(*statements: Executable) -> None:
    with engine().begin() as connection:
        for statement in statements:
            connection.execute(statement)
