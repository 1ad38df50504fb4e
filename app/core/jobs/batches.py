"""Changing any number of rows within a job, in transactions so short that other writers hardly wait."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Executable, delete, select

from app.core.jobs.turns import Work
from app.core.kit import disk
from app.core.settings import settings

FIRST_BATCH = 200
_LEAST_BATCH = 20
_BATCH_SECONDS = 0.1
# SQLite's log holds a whole batch, which must fit in the room that is left.
_LARGE_ROW_BYTES = 256 * 2**10


def delete_in_batches(work: Work, key: Any, owned: ColumnElement[bool]) -> None:
    """Delete the `owned` rows of a table. `key` is a column of it that is unique among those rows."""
    in_batches(work, key, owned, delete(key.class_).where)


def in_batches(work: Work, key: Any, owned: ColumnElement[bool], change: Callable[..., Executable]) -> None:
    """Apply `change` to the `owned` rows. Rows differ greatly in size, so a batch is sized by the last one's time."""
    size, rest = FIRST_BATCH, owned
    while True:
        size = int(min(size, max(disk.free_bytes() / _LARGE_ROW_BYTES, _LEAST_BATCH)))
        last = work.session.scalar(select(key).where(rest).order_by(key).offset(size - 1).limit(1))
        began = time.monotonic()
        changed = work.session.connection().execute(change(rest) if last is None else change(rest, key <= last))
        work.save(done=work.job.done + changed.rowcount)
        if last is None:
            return
        took = time.monotonic() - began
        size, rest = (
            min(size * 2, 20_000) if took < _BATCH_SECONDS else max(size // 2, _LEAST_BATCH),
            owned & (key > last),
        )
        _pause(took)


@contextmanager
def give_way() -> Iterator[None]:
    """Pause after this block, one of many transactions in a row, so that other writers get their turn."""
    began = time.monotonic()
    yield
    _pause(time.monotonic() - began)


def _pause(took: float) -> None:
    if settings().sqlite_file:
        # Those who wait for SQLite's lock poll for it, and would never find it free.
        time.sleep(min(took, _BATCH_SECONDS))
